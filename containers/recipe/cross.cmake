# clang compiles for any processor, and Debian keeps each one's libraries in a folder of its own.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{TARGET_MACHINE})
set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
foreach(language C CXX ASM)
  set(CMAKE_${language}_COMPILER_TARGET ${CMAKE_LIBRARY_ARCHITECTURE})
endforeach()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR})
# ORT asks the bare compiler for its processor, hears this machine's, and would not link cpuinfo.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(ARM64 TRUE)
endif()

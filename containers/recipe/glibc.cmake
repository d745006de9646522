# Compiles against the old system's headers, and links its C++ library in. The flags suit both clang and g++.
if(DEFINED ENV{TARGET_MACHINE})
  include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
else()
  set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu) # where Debian describes Boost's headers
endif()
set(OLD /opt/old-system)
set(CMAKE_SYSROOT ${OLD}/sysroot)
file(GLOB OF_THE_MACHINE ${OLD}/gcc/include/c++/*-conda-linux-gnu)
set(CMAKE_CXX_FLAGS_INIT "-nostdinc++ -isystem ${OLD}/gcc/include/c++ -isystem ${OF_THE_MACHINE}")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-B${OLD}/gcc -B${CMAKE_SYSROOT}/usr/lib64 -L${OLD}/gcc -L${CMAKE_SYSROOT}/usr/lib64 -static-libstdc++ -static-libgcc")
endforeach()

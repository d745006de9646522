# Passed as CMAKE_PROJECT_onnxruntime_INCLUDE: adds precompiled headers without touching ORT's sources.
set(ORT_PCH_DIR ${CMAKE_CURRENT_LIST_DIR})

function(ort_precompile target header)
  if(NOT TARGET ${target})
    return()
  endif()
  target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${ORT_PCH_DIR}/${header}>")
  # A timestamp in the header would defeat ccache.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  # A source with compiler flags of its own (-mavx and the like) cannot use the target's header.
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(own_flags ${source} COMPILE_FLAGS)
    if(own_flags)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

function(ort_precompile_all)
  ort_precompile(onnxruntime_graph graph.h)
  ort_precompile(onnxruntime_framework framework.h)
  ort_precompile(onnxruntime_session framework.h)
  ort_precompile(onnxruntime_training framework.h)
  ort_precompile(onnxruntime_optimizer optimizer.h)
  ort_precompile(onnxruntime_providers providers.h)
  ort_precompile(onnxruntime_providers_cuda cuda.h)
  ort_precompile(onnxruntime_providers_rocm rocm.h)
  ort_precompile(onnxruntime_pybind11_state python.h)
endfunction()

cmake_language(DEFER CALL ort_precompile_all)

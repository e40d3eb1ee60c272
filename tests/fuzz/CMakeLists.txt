# Other builds only compile the targets, so that they keep up with the code.
add_library(fuzz_objects INTERFACE)
target_include_directories(fuzz_objects INTERFACE .. ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(fuzz_objects INTERFACE twite)

set(targets inputs onnx package run tflite)
if(NOT TWITE_BUILD_FUZZERS)
  list(TRANSFORM targets APPEND .cpp)
  add_library(fuzz_sources OBJECT entry.cpp ${targets})
  target_compile_options(fuzz_sources PRIVATE -O0)
  target_link_libraries(fuzz_sources PRIVATE fuzz_objects)
  return()
endif()

# Kernels branch on little but sizes, so their coverage guides nothing. Checking each of their
# pointers, besides AddressSanitizer, would triple the time that they take to compile.
get_directory_property(kernels DIRECTORY ${PROJECT_SOURCE_DIR}/src/backends/cpu BUILDSYSTEM_TARGETS)
set_property(TARGET ${kernels} APPEND PROPERTY COMPILE_OPTIONS
  -fno-sanitize=fuzzer-no-link,alignment,null,object-size,pointer-overflow)

foreach(name IN LISTS targets)
  add_executable(fuzz_${name} entry.cpp ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_objects -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
target_sources(fuzz_inputs PRIVATE
  ${PROJECT_SOURCE_DIR}/cli/files/labels.cpp ${PROJECT_SOURCE_DIR}/cli/files/npy.cpp)

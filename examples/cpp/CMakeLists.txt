function(twite_add_example source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE ${TWITE_COLD_OPTIONS})
  target_link_libraries(${name} PRIVATE twite::twite ${ARGN})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  twite_add_example(${source})
endforeach()

# Twite opens OpenCL at run time, but a program that calls it needs ocl-icd-opencl-dev.
find_package(OpenCL QUIET)
if(OpenCL_FOUND AND NOT CMAKE_CROSSCOMPILING)
  twite_add_example(opencl/own_queue.cpp OpenCL::OpenCL)
endif()

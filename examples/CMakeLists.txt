function(twite_add_example source)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE ${TWITE_COLD_OPTIONS})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# The shared libraries show that the public symbols are enough.
twite_find_headers(twite_example_stb stb/stb_image.h libstb-dev)
file(GLOB sources CONFIGURE_DEPENDS cpp/*.cpp)
foreach(source IN LISTS sources)
  twite_add_example(${source} twite_shared twite_example_stb)
endforeach()
twite_add_example(c/detect_voice.c twite::c)

# Twite opens OpenCL at run time, but a program that calls it needs ocl-icd-opencl-dev.
find_package(OpenCL QUIET)
if(OpenCL_FOUND AND NOT CMAKE_CROSSCOMPILING)
  twite_add_example(cpp/opencl/own_queue.cpp twite_shared OpenCL::OpenCL)
endif()

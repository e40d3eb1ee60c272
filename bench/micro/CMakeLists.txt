# Built only on request, and only where Google Benchmark is installed.
find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(gemm_bench EXCLUDE_FROM_ALL gemm_bench.cpp)
  target_include_directories(gemm_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(gemm_bench PRIVATE twite benchmark::benchmark)
  add_executable(picture_bench EXCLUDE_FROM_ALL picture_bench.cpp)
  target_link_libraries(picture_bench PRIVATE twite benchmark::benchmark)
endif()

# These are built only on request.
add_executable(operator_bench EXCLUDE_FROM_ALL operator_bench.cpp)
target_compile_options(operator_bench PRIVATE ${TWITE_COLD_OPTIONS})
target_link_libraries(operator_bench PRIVATE twite twite_json)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(gemm_bench EXCLUDE_FROM_ALL gemm_bench.cpp)
  target_include_directories(gemm_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(gemm_bench PRIVATE twite benchmark::benchmark)
  add_executable(picture_bench EXCLUDE_FROM_ALL picture_bench.cpp)
  target_link_libraries(picture_bench PRIVATE twite benchmark::benchmark)
endif()

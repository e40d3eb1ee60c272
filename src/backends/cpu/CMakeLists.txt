# This folder's sources are compiled once. Those in kernels/ are compiled once per instruction set,
# and kernels/*_dot.cpp also for the sets that only add 8-bit dot products. The tiles for bf16
# and f16 have a set to themselves.
file(GLOB host_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
list(FILTER kernel_sources EXCLUDE REGEX "_b?f16.cpp$")
file(GLOB dot_sources CONFIGURE_DEPENDS kernels/*_dot.cpp)
target_sources(twite PRIVATE ${host_sources})

# `isa` is an enumerator of Isa without its k; the remaining arguments are compiler flags.
function(twite_add_kernels isa sources)
  string(TOLOWER ${isa} name)
  set(target twite_kernels_${name})
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:twite,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE TWITE_ISA=k${isa} TWITE_ISA_NAMESPACE=${name})
  # GCC 12 warns of uninitialised values inside its own AVX-512 headers.
  target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:twite,COMPILE_OPTIONS> ${ARGN}
    -ffp-contract=off $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  target_sources(twite PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

twite_add_kernels(Scalar "${kernel_sources}")
# The processor is the kernel's, which is 64-bit even under a 32-bit Raspberry Pi OS.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  return()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  twite_add_kernels(Avx2 "${kernel_sources}" ${avx2})
  twite_add_kernels(Avx512 "${kernel_sources}" ${avx512})
  twite_add_kernels(AvxVnni "${dot_sources}" ${avx2} -mavxvnni)
  twite_add_kernels(Avx512Vnni "${dot_sources}" ${avx512} -mavx512vnni)
  twite_add_kernels(Avx512Bf16 kernels/gemm_bf16.cpp ${avx512} -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Before it allocates registers, GCC would move a tile's loads ahead until its sums spill.
  set(neon -DTWITE_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  twite_add_kernels(Neon "${kernel_sources}" ${neon})
  twite_add_kernels(Dotprod "${dot_sources}" ${neon} -march=armv8.2-a+dotprod)
  twite_add_kernels(I8mm "${dot_sources}" ${neon} -march=armv8.2-a+dotprod+i8mm)
  twite_add_kernels(NeonF16 kernels/gemm_f16.cpp ${neon} -march=armv8.2-a+fp16)
endif()

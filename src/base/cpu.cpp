#include "base/cpu.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "twite/error.h"

namespace twite {
namespace {

constexpr std::array kIsas = {Isa::kScalar, Isa::kAvx2, Isa::kAvxVnni, Isa::kAvx512,
                              Isa::kAvx512Vnni};
constexpr std::array<std::string_view, kIsas.size() + 1> kNames = {
    "scalar", "avx2", "avxvnni", "avx512", "avx512vnni", "avx512bf16"};

// Caps that a script shared between machines may set. They allow only the portable kernels.
constexpr std::array<std::string_view, 3> kArmNames = {"neon", "dotprod", "i8mm"};

std::array<bool, kNames.size()> detect() {
#ifdef __x86_64__
  // The builtin also checks that the operating system saves the registers. It does not know F16C
  // and AVX-VNNI in every compiler.
  __builtin_cpu_init();
  std::array<unsigned, 4> basic{};
  std::array<unsigned, 4> extended{};
  __get_cpuid(1, basic.data(), &basic[1], &basic[2], &basic[3]);
  __get_cpuid_count(7, 1, extended.data(), &extended[1], &extended[2], &extended[3]);
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (basic[2] & bit_F16C) != 0;
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  const bool vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  return {true,   avx2, avx2 && (extended[0] & bit_AVXVNNI) != 0,
          avx512, vnni, vnni && (extended[0] & bit_AVX512BF16) != 0};
#else
  return {true};
#endif
}

Isa isa_cap() {
  const char* variable = std::getenv("TWITE_MAX_ISA");
  if (variable == nullptr || *variable == '\0') return kIsas.back();
  for (const Isa isa : kIsas) {
    if (name(isa) == variable) return isa;
  }
  require(std::find(kArmNames.begin(), kArmNames.end(), variable) != kArmNames.end(),
          "TWITE_MAX_ISA is {}; it must be scalar, avx2, avxvnni, avx512, avx512vnni, neon, "
          "dotprod or i8mm",
          in_quotes(variable));
  return Isa::kScalar;
}

}  // namespace

std::span<const Isa> all_isas() { return kIsas; }

std::string_view name(Isa isa) { return kNames.at(static_cast<size_t>(isa)); }

bool supports(Isa isa) {
  static const auto kSupported = detect();
  return kSupported.at(static_cast<size_t>(isa));
}

Isa best_isa() {
  const Isa cap = isa_cap();
  return *std::find_if(kIsas.rbegin(), kIsas.rend(),
                       [cap](Isa isa) { return isa <= cap && supports(isa); });
}

Isa allowing_bf16(Isa isa) {
  return isa == Isa::kAvx512Vnni && supports(Isa::kAvx512Bf16) ? Isa::kAvx512Bf16 : isa;
}

bool has_separate_adders() {
#ifdef __x86_64__
  static const bool kHas = [] {
    std::array<unsigned, 4> words{};
    __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
    const unsigned family = (words[0] >> 8U & 15U) + (words[0] >> 20U & 255U);
    return __builtin_cpu_is("amd") && family >= 0x19;
  }();
  return kHas;
#else
  return false;
#endif
}

}  // namespace twite

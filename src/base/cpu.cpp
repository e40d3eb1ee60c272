#include "base/cpu.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "twite/error.h"

namespace twite {
namespace {

constexpr std::array kIsas = {Isa::kScalar,     Isa::kAvx2, Isa::kAvxVnni, Isa::kAvx512,
                              Isa::kAvx512Vnni, Isa::kNeon, Isa::kDotprod, Isa::kI8mm};
constexpr std::array<std::string_view, kIsas.size() + 2> kNames = {
    "scalar", "avx2",    "avxvnni", "avx512",     "avx512vnni",
    "neon",   "dotprod", "i8mm",    "avx512bf16", "neonf16"};

constexpr bool is_arm(Isa isa) { return isa >= Isa::kNeon && isa <= Isa::kI8mm; }

std::array<bool, kNames.size()> detect() {
  std::array<bool, kNames.size()> has{};
  const auto set = [&](Isa isa, bool found) { return has.at(static_cast<size_t>(isa)) = found; };
  set(Isa::kScalar, true);
#if defined(__x86_64__)
  // The builtin also checks that the operating system saves the registers. It does not know F16C
  // and AVX-VNNI in every compiler.
  __builtin_cpu_init();
  std::array<unsigned, 4> basic{};
  std::array<unsigned, 4> extended{};
  __get_cpuid(1, basic.data(), &basic[1], &basic[2], &basic[3]);
  __get_cpuid_count(7, 1, extended.data(), &extended[1], &extended[2], &extended[3]);
  const bool avx2 =
      set(Isa::kAvx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                          (basic[2] & bit_F16C) != 0);
  set(Isa::kAvxVnni, avx2 && (extended[0] & bit_AVXVNNI) != 0);
  const bool avx512 = set(Isa::kAvx512, avx2 && __builtin_cpu_supports("avx512f") &&
                                            __builtin_cpu_supports("avx512bw") &&
                                            __builtin_cpu_supports("avx512dq") &&
                                            __builtin_cpu_supports("avx512vl"));
  const bool vnni = set(Isa::kAvx512Vnni, avx512 && __builtin_cpu_supports("avx512vnni"));
  set(Isa::kAvx512Bf16, vnni && (extended[0] & bit_AVX512BF16) != 0);
#elif defined(__aarch64__)
  // Linux reports what all the cores share, so a thread may move between them. The bits are its
  // ABI, and are written out since older C libraries do not name them all.
  constexpr uint64_t kHalfScalars = 1U << 9, kHalfVectors = 1U << 10, kDot = 1U << 20;
  constexpr uint64_t kMatrices = 1U << 13;  // In the second word.
  const uint64_t first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  set(Isa::kNeon, true);
  const bool dot = set(Isa::kDotprod, (first & kDot) != 0);
  set(Isa::kI8mm, dot && (second & kMatrices) != 0);
  set(Isa::kNeonF16, (first & kHalfScalars) != 0 && (first & kHalfVectors) != 0);
#endif
  return has;
}

std::optional<Isa> isa_cap() {
  const char* variable = std::getenv("TWITE_MAX_ISA");
  if (variable == nullptr || *variable == '\0') return std::nullopt;
  const auto* const found =
      std::find_if(kIsas.begin(), kIsas.end(), [=](Isa isa) { return name(isa) == variable; });
  require(found != kIsas.end(),
          "TWITE_MAX_ISA is {}; it must be scalar, avx2, avxvnni, avx512, avx512vnni, neon, "
          "dotprod or i8mm",
          in_quotes(variable));
  return *found;
}

}  // namespace

std::span<const Isa> all_isas() { return kIsas; }

std::string_view name(Isa isa) { return kNames.at(static_cast<size_t>(isa)); }

bool supports(Isa isa) {
  static const auto kSupported = detect();
  return kSupported.at(static_cast<size_t>(isa));
}

// Another architecture's cap, which a script shared between machines may set, leaves `scalar`.
Isa best_isa() {
  const std::optional<Isa> cap = isa_cap();
  return *std::find_if(kIsas.rbegin(), kIsas.rend(), [cap](Isa isa) {
    const bool allowed = !cap || (isa <= *cap && is_arm(isa) == is_arm(*cap));
    return isa == Isa::kScalar || (allowed && supports(isa));
  });
}

bool with_bf16(Isa isa) { return isa == Isa::kAvx512Vnni && supports(Isa::kAvx512Bf16); }

// Both came with Armv8.2, so a cap of `neon` gives a Cortex-A53's kernels.
bool with_f16(Isa isa) { return is_arm(isa) && isa >= Isa::kDotprod && supports(Isa::kNeonF16); }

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

#include "backends/opencl/features.h"

#include <algorithm>
#include <cstdlib>

#include "backends/opencl/target.h"
#include "base/store.h"

namespace twite::opencl {
namespace {

constexpr int kLanes = 32;
constexpr int32_t kPassed = 0x600D;

// In this list, it makes mma.cl stand in for NVIDIA's instructions, slowly, on any device.
constexpr std::string_view kEmulated = "emulated";

struct Feature {
  std::string_view name;
  std::string_view macro;
  bool Features::* flag;
  std::string_view extension;  // Without which it is not worth a probe.
  enum class Need : uint8_t { kNothing, kPtx, kPtxOrEmulation } need = Need::kNothing;
};

constexpr Feature kFeatures[] = {
    {"ptx", "HAS_PTX", &Features::ptx, "cl_nv_device_attribute_query"},
    {"dp4a", "HAS_DP4A", &Features::dp4a, "", Feature::Need::kPtx},
    {"mma-f16", "HAS_MMA_F16", &Features::mma_f16, "", Feature::Need::kPtxOrEmulation},
    {"mma-int8", "HAS_MMA_INT8", &Features::mma_int8, "", Feature::Need::kPtxOrEmulation},
    {"khr-dot", "HAS_KHR_DOT", &Features::khr_dot, "cl_khr_integer_dot_product"},
    {"arm-dot", "HAS_ARM_DOT", &Features::arm_dot, "cl_arm_integer_dot_product_accumulate_int8"},
};

// The names in TWITE_OPENCL_FEATURES.
std::optional<std::vector<std::string>> allowed_names() {
  const char* setting = std::getenv("TWITE_OPENCL_FEATURES");
  if (setting == nullptr || *setting == '\0') return {};
  std::vector<std::string> known = {"none", std::string(kEmulated)}, names;
  std::string choices = "none";
  for (const Feature& feature : kFeatures) choices += ", " + known.emplace_back(feature.name);
  const std::string_view text = setting;
  for (size_t first = 0; first <= text.size(); first += names.back().size() + 1) {
    names.emplace_back(text.substr(first, text.find(',', first) - first));
    require(std::count(known.begin(), known.end(), names.back()) > 0,
            "TWITE_OPENCL_FEATURES has '{}', which is not one of {}", names.back(), choices);
  }
  return names;
}

// A compiler's refusal is an answer. A failure to run says nothing lasting, so it is an error.
bool passes(const std::shared_ptr<Context>& context, Launch& probe) {
  try {
    probe.program().build();
    probe.bind();
  } catch (const Error&) {
    return false;
  }
  std::array<uint32_t, 12 * kLanes> words{};
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = static_cast<uint32_t>(Digest().with(static_cast<int64_t>(i)).low);
  }
  std::array<int32_t, kLanes> verdicts{};
  const Handle<cl_mem> given = context->upload(std::as_bytes(std::span(words)));
  const Handle<cl_mem> written = context->allocate(sizeof verdicts);
  const DeviceAddress input{given.get()}, output{written.get()};
  Queue queue(context);
  queue.clear(output, sizeof verdicts);
  probe.enqueue({&input, &output, {}, queue});
  queue.read(verdicts.data(), output, sizeof verdicts);
  queue.wait();
  return std::count(verdicts.begin(), verdicts.end(), kPassed) == kLanes;
}

// `trial` has the feature to try, and what that builds on.
bool works(Target& target, const Features& trial) {
  Kernel kernel("probe");
  kernel.include("dot").include("mma").define("PASSED", kPassed).over({kLanes}, {kLanes});
  kernel.read("WORDS", {DType::kU32, Operand::Place::kInput});
  kernel.write("VERDICTS", {DType::kI32, Operand::Place::kOutput});
  if (trial.mma_int8) kernel.define("MMA_SIGNS(f)", "f(s, u)");
  trial.define_in(kernel);
  Launch probe(target.context(), kernel);
  const Digest key = probe.program().key().with("outcome");

  Store* store = target.store();
  const std::optional<SharedBytes> stored = store != nullptr ? store->find(key) : std::nullopt;
  if (stored && stored->bytes.size() == 1) return stored->bytes[0] != std::byte{0};

  static std::mutex mutex;
  static auto& outcomes = *new std::unordered_map<Digest, bool, Digest::Hash>;
  const std::scoped_lock lock(mutex);
  if (!outcomes.contains(key)) outcomes.emplace(key, passes(target.context(), probe));
  const bool& outcome = outcomes.at(key);
  if (store != nullptr) store->add(key, {std::as_bytes(std::span(&outcome, 1)), nullptr});
  return outcome;
}

}  // namespace

void Features::define_in(Kernel& kernel) const {
  for (const Feature& feature : kFeatures) kernel.define(feature.macro, this->*feature.flag);
}

std::vector<std::string> Features::names() const {
  std::vector<std::string> names;
  for (const Feature& feature : kFeatures) {
    if (this->*feature.flag) names.emplace_back(feature.name);
  }
  return names;
}

Features probe_features(Target& target) {
  const auto allowed = allowed_names();
  const auto is_listed = [&](std::string_view name) {
    return allowed && std::count(allowed->begin(), allowed->end(), name) > 0;
  };
  Features found;
  for (const Feature& feature : kFeatures) {
    const bool is_plausible =
        feature.need == Feature::Need::kNothing
            ? target.device().has_extension(feature.extension)
            : found.ptx || (feature.need == Feature::Need::kPtxOrEmulation && is_listed(kEmulated));
    if (!is_plausible || (allowed && !is_listed(feature.name))) continue;
    Features trial{.ptx = found.ptx};
    trial.*feature.flag = true;
    found.*feature.flag = works(target, trial);
  }
  return found;
}

}  // namespace twite::opencl

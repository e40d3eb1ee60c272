// Runs a model.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "twite/devices.h"
#include "twite/machine_limits.h"
#include "twite/model.h"

#pragma GCC visibility push(default)
namespace twite {

enum class BackendKind : uint8_t { kCpu, kOpenCl, kReference, kAuto };

// The lowest precision that float operators may use.
enum class Precision : uint8_t { kF32, kBF16, kF16 };

BackendKind parse_backend(std::string_view name);
Precision parse_precision(std::string_view name);

// Places some layers on a back end, whatever would be chosen for them.
struct Pin {
  std::string layers;  // A layer's name, or an operator's; * stands for any text.
  BackendKind backend = BackendKind::kCpu;
};

struct SessionOptions {
  BackendKind backend = BackendKind::kCpu;
  int threads = 0;  // 0 means the big cores that the process may use.
  Precision precision = Precision::kF32;
  std::vector<std::string> disabled_rules;  // Names of rules or passes, or "all".
  std::string cache;  // A folder that keeps packed weights for the next load. Made if need be.

  // The most bytes that a session and its clones may hold in packed weights, activations and
  // scratch memory. Past it they throw OutOfMemory. By default, the machine's memory.
  size_t memory_limit = 0;

  std::string device;       // A position in devices(), or a part of a name. By default, the first.
  bool strict = false;      // It is an error if a node falls back from the OpenCL device.
  std::vector<Pin> pins;    // The last that matches counts.
  double tune_seconds = 0;  // How long each plan may spend timing other tiles on the device.
};

// What a session and its clones have had from SessionOptions::cache so far.
struct CacheInfo {
  bool hit = false;  // The model had an entry, and it lacked nothing.
  size_t bytes_read = 0;
  size_t bytes_written = 0;
};

// One kernel call of a plan.
struct StepInfo {
  std::vector<Layer> layers;
  std::string operators;  // Those that it fuses, joined by "+".
  std::string backend;
  std::string kernel;
  Type output;
  int64_t multiply_adds = 0;
  int64_t bytes = 0;            // Of its operands and results.
  double seconds = 0;           // Set by Session::profile.
  DType factors = DType::kF32;  // What the multiply-adds multiply.
  std::string reason;           // Why it is not on the session's device, if that has one.
};

struct PlanInfo {
  std::vector<StepInfo> steps;
  size_t arena_bytes = 0;
  size_t peak_live_bytes = 0;     // The largest set of tensors alive at once: the arena's floor.
  size_t device_arena_bytes = 0;  // The arena on the device.
  bool complete = true;           // False if the rest is planned only when data gives its sizes.
};

// A session serves one thread at a time, and throws Error at a second. Clone it for others.
class Session {
 public:
  explicit Session(Model model, const SessionOptions& options = {});
  explicit Session(const std::string& path, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  const Model& model() const;
  const std::vector<TensorInfo>& inputs() const { return model().inputs; }
  const std::vector<TensorInfo>& outputs() const { return model().outputs; }
  int threads() const;
  std::string_view instruction_set() const;
  const DeviceInfo* device() const;  // Null if it uses none.
  CacheInfo cache_info() const;

  // Inputs are read in place, and quantized ones are taken to have the model's parameters. The
  // outputs last until the next run, to which they may be passed. A run with the shapes of the
  // one before allocates nothing, unless the model has loops or sizes that depend on data.
  std::span<const ConstView> run(std::span<const ConstView> inputs);
  std::span<const ConstView> run(std::initializer_list<ConstView> inputs) {
    return run(std::span(inputs.begin(), inputs.end()));
  }

  // Copies the results to `outputs`, which have their data types and shapes. Unlike views of the
  // session's own memory, these cannot be overwritten by another thread's run.
  void run(std::span<const ConstView> inputs, std::span<const View> outputs);

  // From any thread: the run in progress, if there is one, throws Cancelled before its next step.
  // Recurrent state stays as it was, and the session can run again.
  void cancel() noexcept;

  void reset();           // Clears recurrent state.
  Session clone() const;  // Shares weights and plans, and starts from cleared state.

  // The plan for these input shapes; by default, for the inputs' default shapes.
  PlanInfo plan(std::span<const Shape> shapes = {}) const;

  // The steps that these inputs take, each with its median time over `runs`. State is kept.
  PlanInfo profile(std::span<const ConstView> inputs, int runs);

  // Runs once, and gives the seconds from the inputs' arrival on the device until the outputs are
  // ready there: the latency without those copies. State is kept.
  double time_on_device(std::span<const ConstView> inputs);

  // Times this session's instruction set and threads, for a few milliseconds.
  MachineLimits measure_limits();

 private:
  class Impl;
  explicit Session(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

std::string_view version();
std::string_view instruction_set();  // The best one that this CPU and TWITE_MAX_ISA allow.

}  // namespace twite
#pragma GCC visibility pop

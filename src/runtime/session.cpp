#include "twite/session.h"

#include <algorithm>
#include <atomic>

#include "backends/cpu/limits.h"
#include "base/choices.h"
#include "base/scratch_scope.h"
#include "runtime/executor.h"

namespace twite {
namespace {

constexpr std::string_view kBackends[] = {"cpu", "opencl", "reference", "auto"};
constexpr std::string_view kPrecisions[] = {"f32", "bf16", "f16"};

void require_memory(const ConstView& view, std::string_view role, const TensorInfo& tensor) {
  const auto address = reinterpret_cast<uintptr_t>(view.data);
  if (view.type.bytes() > 0 && (address == 0 || address % alignment_of(view.dtype()) != 0)) {
    fail("the data of {} {} is null or misaligned", role, in_quotes(tensor.name));
  }
}

}  // namespace

BackendKind parse_backend(std::string_view name) {
  return parse_choice<BackendKind>("back end", name, kBackends);
}

Precision parse_precision(std::string_view name) {
  return parse_choice<Precision>("precision", name, kPrecisions);
}

class Session::Impl {
 public:
  Impl(std::shared_ptr<const Model> model, std::shared_ptr<Planner> planner)
      : model_(std::move(model)), context_(std::move(planner)), executor_(context_) {
    for (const Tensor& initial : model_->initial_state) state_.push_back(Tensor::copy_of(initial));
  }

  const Model& model() const { return *model_; }
  int threads() const { return context_.processors.threads(); }
  const Backends& backends() const { return context_.planner->backends(); }
  const DeviceInfo* device() const {
    const std::shared_ptr<opencl::Context>& context = context_.planner->device();
    return context ? &context->device() : nullptr;
  }
  CacheInfo cache_info() const { return context_.planner->cache_info(); }
  std::unique_ptr<Impl> clone() const { return std::make_unique<Impl>(model_, context_.planner); }

  std::span<const ConstView> run(Inputs inputs) {
    return exclusively([&] { return advance(execute(inputs)); });
  }

  void run(Inputs inputs, Outputs outputs) {
    exclusively([&] {
      require(outputs.size() == model_->outputs.size(), "it has {} outputs, but was given {}",
              model_->outputs.size(), outputs.size());
      const std::span<const ConstView> results = execute(inputs);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i].dtype() != results[i].dtype() || outputs[i].shape() != results[i].shape()) {
          fail("output {} is {}, but its memory is {}", in_quotes(model_->outputs[i].name),
               results[i].type, outputs[i].type);
        }
        require_memory(outputs[i], "output", model_->outputs[i]);
      }
      for (size_t i = 0; const ConstView& result : advance(results)) {
        std::ranges::copy(result.bytes(), outputs[i++].bytes().begin());
      }
    });
  }

  void cancel() { context_.cancelled = true; }

  void reset() {
    exclusively([&] { set_state<Tensor>(model_->initial_state); });
  }

  PlanInfo plan(std::span<const Shape> shapes) const {
    const Budget::Scope scope(context_.planner->budget());
    try {
      if (!shapes.empty()) require_input_count(shapes.size());
      std::vector<ConstView> views;
      for (const TensorInfo& input : model_->inputs) {
        const bool has_default = input.type.ranked && !input.default_shape.contains(kUnknownDim);
        require(has_default || !shapes.empty(), "input {} is {}; give it a shape",
                in_quotes(input.name), input.type);
        views.push_back(
            {input.type_for(shapes.empty() ? input.default_shape : shapes[views.size()])});
      }
      views.insert(views.end(), model_->initial_state.begin(), model_->initial_state.end());
      const std::shared_ptr<const Stage> stage = context_.planner->stage({*model_->graph, views});
      PlanInfo info = stage->plan.info();
      info.complete = !stage->rest.graph;
      return info;
    } catch (...) {
      rethrow_within(model_->name);
    }
  }

  PlanInfo profile(Inputs inputs, int runs) {
    return exclusively([&] {
      require(runs >= 1, "a profile needs at least one run");
      std::vector<Tensor> copies;  // The inputs may be outputs, which each run overwrites.
      for (const ConstView& input : bind(inputs)) copies.push_back(Tensor::copy_of(input));
      const std::vector<ConstView> views(copies.begin(), copies.end());
      execute(views);
      Profiler profiler(runs);
      for (int run = 0; run < runs; ++run, profiler.finish_run()) execute(views, &profiler);
      return profiler.medians();
    });
  }

  double time_on_device(Inputs inputs) {
    return exclusively([&] {
      double seconds = 0;
      execute(inputs, nullptr, &seconds);
      return seconds;
    });
  }

  MachineLimits measure_limits() {
    return exclusively([&] {
      return cpu::measure_limits(backends().isa, backends().float_factors,
                                 context_.processors.pool());
    });
  }

 private:
  template <class Body>
  std::invoke_result_t<Body> exclusively(const Body& body) {
    require(!busy_.exchange(true, std::memory_order_acquire),
            "{}: the session is in use on another thread; give each thread a clone", model_->name);
    const auto release = [](std::atomic<bool>* busy) {
      busy->store(false, std::memory_order_release);
    };
    const std::unique_ptr<std::atomic<bool>, decltype(release)> guard(&busy_);
    const Budget::Scope scope(context_.planner->budget());
    const ScratchScope scratch(scratch_);
    context_.cancelled.store(false, std::memory_order_relaxed);
    try {
      return body();
    } catch (...) {
      rethrow_within(model_->name);
    }
  }

  void require_input_count(size_t count) const {
    require(count == model_->inputs.size(), "it takes {} input{}, but was given {}",
            model_->inputs.size(), model_->inputs.size() == 1 ? "" : "s", count);
  }

  // Checks the inputs, and makes them the arguments.
  Inputs bind(Inputs inputs) {
    require_input_count(inputs.size());
    arguments_.clear();
    for (const TensorInfo& declared : model_->inputs) {
      const ConstView& given = inputs[arguments_.size()];
      if (given.dtype() != declared.type.dtype()) {
        fail("input {} has type {}, but the model needs {}", in_quotes(declared.name),
             given.dtype(), declared.type.dtype());
      }
      arguments_.push_back({declared.type_for(given.shape()), given.data});
      require_memory(arguments_.back(), "input", declared);
    }
    return arguments_;
  }

  std::span<const ConstView> execute(Inputs inputs, Profiler* profiler = nullptr,
                                     double* seconds_on_device = nullptr) {
    context_.processors.pool().start_run();
    bind(inputs);
    arguments_.insert(arguments_.end(), state_.begin(), state_.end());
    context_.trips = 0;
    context_.profiler = profiler;
    context_.seconds_on_device = seconds_on_device;
    return executor_.run(*model_->graph, arguments_);
  }

  // Keeps the next state, and gives the model's own outputs.
  std::span<const ConstView> advance(std::span<const ConstView> results) {
    set_state(results.subspan(model_->outputs.size()));
    return results.first(model_->outputs.size());
  }

  template <class AnyView>
  void set_state(std::span<const AnyView> next) {
    for (size_t i = 0; i < state_.size(); ++i) {
      if (next[i].type != state_[i].type) state_[i] = Tensor(next[i].type);
      std::copy_n(next[i].bytes().data(), next[i].type.bytes(), state_[i].bytes().data());
    }
  }

  std::shared_ptr<const Model> model_;
  ExecutionContext context_;
  Executor executor_;
  ScratchStack scratch_;
  std::vector<Tensor> state_;
  std::vector<ConstView> arguments_;
  std::atomic<bool> busy_ = false;
};

Session::Session(Model model, const SessionOptions& options) {
  require_runnable(model);
  const size_t states = model.initial_state.size();
  require(model.graph && model.graph->inputs().size() == model.inputs.size() + states &&
              model.graph->outputs().size() == model.outputs.size() + states,
          "{}: its graph does not match its inputs, outputs and state", model.name);
  auto planner = std::make_shared<Planner>(model, options);
  impl_ =
      std::make_unique<Impl>(std::make_shared<const Model>(std::move(model)), std::move(planner));
  // With only one possible plan, making it now moves its cost and its errors to the load.
  if (std::all_of(inputs().begin(), inputs().end(),
                  [](const TensorInfo& input) { return input.type.is_static(); })) {
    plan();
  }
}

Session::Session(const std::string& path, const SessionOptions& options)
    : Session(load_model(path, {.memory_limit = options.memory_limit}), options) {}
Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const Model& Session::model() const { return impl_->model(); }
int Session::threads() const { return impl_->threads(); }
std::string_view Session::instruction_set() const { return name(impl_->backends().isa); }
const DeviceInfo* Session::device() const { return impl_->device(); }
CacheInfo Session::cache_info() const { return impl_->cache_info(); }
std::span<const ConstView> Session::run(Inputs inputs) { return impl_->run(inputs); }
void Session::run(Inputs inputs, Outputs outputs) { impl_->run(inputs, outputs); }
void Session::cancel() noexcept { impl_->cancel(); }
void Session::reset() { impl_->reset(); }
Session Session::clone() const { return Session(impl_->clone()); }
PlanInfo Session::plan(std::span<const Shape> shapes) const { return impl_->plan(shapes); }
PlanInfo Session::profile(Inputs inputs, int runs) { return impl_->profile(inputs, runs); }
double Session::time_on_device(Inputs inputs) { return impl_->time_on_device(inputs); }
MachineLimits Session::measure_limits() { return impl_->measure_limits(); }

}  // namespace twite

#include "runtime/planner.h"

#include <algorithm>

#include "backends/opencl/choice.h"
#include "backends/pins.h"
#include "runtime/cache.h"
#include "runtime/prepare.h"

namespace twite {
namespace {

// The cache keeps kMinEntries whatever their size, and more while they fit both other limits.
constexpr size_t kMinEntries = 4;
constexpr size_t kMaxEntries = 256;
constexpr size_t kMaxCacheBytes = size_t{32} << 20U;
constexpr size_t kBytesPerNode = 2048;

BackendKind resolve_backend(const SessionOptions& options, bool has_device) {
  if (options.backend != BackendKind::kAuto) return options.backend;
  return !has_device      ? BackendKind::kCpu
         : options.strict ? BackendKind::kOpenCl
                          : BackendKind::kAuto;
}

}  // namespace

Digest StageRequest::digest() const {
  Digest result = graph.identity();
  for (const ConstView& input : inputs) result = with_type(result, input.type);
  for (const size_t index : needed) result = result.with(inputs[index].bytes());
  return result;
}

std::vector<Constant::Ptr> StageRequest::contents() const {
  std::vector<Constant::Ptr> result(inputs.size());
  for (const size_t index : needed) result[index] = Constant::of(Tensor::copy_of(inputs[index]));
  return result;
}

Planner::Planner(const Model& model, const SessionOptions& options)
    : budget_(std::make_shared<Budget>(options.memory_limit)),
      threads_(thread_count(options.threads)),
      optimize_{options.disabled_rules},
      pins_(options.pins),
      strict_(options.strict),
      device_(context_for(options)),
      backend_(resolve_backend(options, device_ != nullptr)),
      store_(
          open_cache(model, options, threads_, device_ ? device_->device().identity() : Digest())),
      weights_(store_.get()),
      backends_(options, device_, store_.get()),
      race_(backends_, device_, threads_, store_.get()) {
  require(options.tune_seconds >= 0, "the time for tuning cannot be {}", options.tune_seconds);
  try {
    require_matches(pins_, *model.graph);
  } catch (const Error&) {
    rethrow_within(model.name);
  }
}

CacheInfo Planner::cache_info() {
  const std::scoped_lock lock(mutex_);
  if (!store_) return {};
  return {store_->has_sufficed(), store_->bytes_read(), store_->bytes_written()};
}

std::shared_ptr<const Stage> Planner::stage(const StageRequest& request) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& entry) { return entry.key == request.key; });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    entries_.push_front(make_entry(request));
    evict();  // Only now, so that the new plan has found the weights of the old ones.
  }
  return entries_.front().stage;
}

PlacedStage Planner::prepare_for(BackendKind backend, const StageRequest& request,
                                 std::span<const Constant::Ptr> contents) {
  std::vector<Type> types;
  for (const ConstView& input : request.inputs) types.push_back(input.type);
  PlacedStage stage{prepare_stage(request.graph, types, contents,
                                  {optimize_, backends_.of(backend)}, store_.get())};
  stage.placement = place(stage, backends_, backend, pins_, strict_);
  if (!strict_) absorb_islands(*stage.head, stage.placement);

  std::vector<const Node*> on_device;
  for (const Node& node : stage.head->nodes()) {
    if (stage.placement.on_device.contains(&node)) on_device.push_back(&node);
  }
  if (!on_device.empty()) {
    backends_.device->tune(on_device, stage.placement.lowering(*stage.head, weights_, threads_));
  }
  return stage;
}

PlannedStage Planner::plan(const StageRequest& request) {
  const std::vector<Constant::Ptr> contents = request.contents();
  const auto on = [&](BackendKind backend) { return prepare_for(backend, request, contents); };
  PlacedStage stage =
      backend_ != BackendKind::kAuto
          ? on(backend_)
          : race_.choose(on(BackendKind::kCpu), [&] { return on(BackendKind::kOpenCl); });
  Plan plan(*stage.head, backends_, stage.placement, weights_, threads_);
  weights_.finish();
  return {std::move(stage), std::move(plan)};
}

Planner::Entry Planner::make_entry(const StageRequest& request) {
  const size_t weight_bytes_before = weights_.bytes_made();
  PlannedStage stage = plan(request);
  Plan& plan = stage.plan;
  Continuation& rest = stage.rest;

  size_t bytes = 0;
  for (const size_t index : request.needed) bytes += request.inputs[index].type.bytes();
  const size_t nodes = 1 + plan.info().steps.size() + (rest.graph ? rest.graph->nodes().size() : 0);
  bytes += nodes * kBytesPerNode + (weights_.bytes_made() - weight_bytes_before);
  return {request.key, std::make_shared<const Stage>(Stage{std::move(plan), std::move(rest)}),
          bytes};
}

void Planner::evict() {
  size_t bytes = 0;
  size_t count = 0;
  entries_.remove_if([&](const Entry& entry) {
    bytes += entry.bytes;
    return ++count > kMinEntries && (count > kMaxEntries || bytes > kMaxCacheBytes);
  });
}

}  // namespace twite

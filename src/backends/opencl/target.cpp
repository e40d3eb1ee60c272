#include "backends/opencl/target.h"

#include <atomic>
#include <bit>
#include <future>
#include <map>

#include "base/cores.h"
#include "base/store.h"

namespace twite::opencl {
namespace {

constexpr int64_t kLeastGroup = 32;  // Every operator has a kernel for it.

using Binaries = std::map<Program*, std::optional<SharedBytes>>;

// Drops the binaries that the driver refuses, and gives the errors of the programs that fail.
std::map<const Program*, std::exception_ptr> build_all(Binaries& programs, const Device& device) {
  std::map<const Program*, std::exception_ptr> errors;
  std::mutex mutex;
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t i = next++; i < std::ssize(programs); i = next++) {
      auto& [program, binary] = *std::next(programs.begin(), i);
      try {
        if (program->build(binary ? binary->bytes : std::span<const std::byte>())) binary.reset();
      } catch (const Error&) {
        const std::scoped_lock lock(mutex);
        errors[program] = std::current_exception();
      }
    }
  };
  // Drivers for CPUs gain nothing from threads: PoCL takes a lock, and Oclgrind crashes.
  const int cores = device.kind == DeviceKind::kCpu ? 1 : usable_cores(allowed_processors());
  const int64_t threads = std::min<int64_t>(cores, std::ssize(programs));
  std::vector<std::future<void>> others;
  for (int64_t i = 1; i < threads; ++i) others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  return errors;
}

}  // namespace

Target::Target(std::shared_ptr<Context> context, Store* store, Tensors tensors)
    : context_(std::move(context)), device_(context_->device()), store_(store), tensors_(tensors) {
  features_ = probe_features(*this);
}

Operand Target::weights(DType dtype, const Digest& key, size_t bytes,
                        const std::function<WeightCache::Data()>& make) {
  Place& place = weights_[key.with(static_cast<int64_t>(bytes))];
  if (auto block = place.block.lock())
    return {dtype, Operand::Place::kWeights, place.offset, std::move(block)};

  std::shared_ptr<WeightBlock> block = open_block_.lock();
  if (!block || !block->has_room(bytes)) {
    close_block();
    open_block_ = block = std::make_shared<WeightBlock>();
  }
  place = {block, block->add(make(), bytes)};
  return {dtype, Operand::Place::kWeights, place.offset, std::move(block)};
}

void Target::close_block() {
  if (const auto block = open_block_.lock()) block->upload(context_);
  open_block_.reset();
}

std::shared_ptr<const Launch> Target::prepare(const Kernel& kernel) {
  auto launch = std::make_shared<Launch>(context_, kernel);
  unbuilt_.push_back(launch);
  return launch;
}

std::optional<int64_t> Target::build() {
  close_block();
  std::erase_if(weights_, [](const auto& entry) { return entry.second.block.expired(); });
  std::vector<std::shared_ptr<Launch>> launches;
  Binaries programs;
  for (const std::weak_ptr<Launch>& unbuilt : std::exchange(unbuilt_, {})) {
    if (unbuilt.expired()) continue;
    Program& program = launches.emplace_back(unbuilt)->program();
    if (programs.contains(&program)) continue;
    programs[&program] = store_ != nullptr ? store_->find(program.key()) : std::nullopt;
  }
  const auto errors = build_all(programs, device());
  std::optional<int64_t> least;
  for (const std::shared_ptr<Launch>& launch : launches) {
    if (errors.contains(&launch->program())) continue;
    launch->bind();
    if (const auto limit = launch->exceeded_limit())
      least = std::min(*limit, least.value_or(*limit));
  }
  if (!errors.empty()) std::rethrow_exception(errors.begin()->second);
  for (const auto& [program, stored] : programs) {
    if (store_ == nullptr || stored) continue;
    const auto binary = std::make_shared<const std::vector<std::byte>>(program->binary());
    store_->add(program->key(), {*binary, binary});
  }
  return least;
}

void Target::limit_groups(int64_t items) {
  require(items >= kLeastGroup && items < device_.max_group,
          "{} allows a kernel only {} work-items in a work-group", device_.name, items);
  device_.max_group = static_cast<int64_t>(std::bit_floor<uint64_t>(items));
}

}  // namespace twite::opencl

#include "backends/opencl/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "backends/opencl/operators.h"
#include "base/cores.h"
#include "base/store.h"

namespace twite::opencl {
namespace {

constexpr double kClearGain = 0.98;  // A variant that is listed earlier wins a near tie.

// A choice made when time ran out is used, but tuned again.
Digest unfinished(const Digest& key) { return key.with("unfinished"); }

// Operators, then the first one's operands. Scales are left out, so that equal layers are one.
std::string describe(const Node& node, const Lowering& lowering) {
  std::string text = to_string(node.op());
  for (const Node* user = lowering.sole_user(node.result()); user != nullptr;
       user = lowering.sole_user(user->result())) {
    if (!user->op().traits().elementwise && !user->op().traits().keeps_bytes) break;
    text.append(" + ") += user->op().name();
  }
  text += '\t';
  for (const Value operand : node.operands()) {
    text += !operand ? "none "
                     : formatted("{}{}{} ", operand.constant() ? "const:" : "", operand.dtype(),
                                 operand.shape());
  }
  return text + formatted("-> {}{}", node.result().dtype(), node.result().shape());
}

// Numbers to repeat through an input. Wide plain integers may be indices or lengths, so are zeros.
Tensor sample_for(Value input) {
  constexpr int64_t kPeriod = 65521;  // A prime, so that rows differ.
  const DType dtype = input.dtype();
  const Type type{dtype, {std::min(kPeriod, input.type().elements())}};
  const bool is_data = size_of(dtype) == 1 || input.element().is_quantized();
  if (!is_float(dtype) && !is_data) return Tensor::zeros(type);
  Tensor sample(type);
  std::minstd_rand random(input.id() + 1);
  if (is_float(dtype)) {
    std::vector<double> reals(type.elements());
    for (double& real : reals) real = static_cast<double>(random() % 256) / 128 - 1;
    return Tensor::from_reals(type, reals);
  }
  for (std::byte& byte : sample.bytes()) {
    byte = static_cast<std::byte>(random() % (dtype == DType::kBool ? 2 : 256));
  }
  return sample;
}

// Variants add floats in different orders, so those may differ by a small part of the largest.
bool match(const Tensor& a, const Tensor& b) {
  if (std::ranges::equal(a.bytes(), b.bytes())) return true;
  if (!is_float(a.dtype())) return false;
  const std::vector<double> expected = to_reals(a), actual = to_reals(b);
  double largest = 0;
  for (const double x : expected) largest = std::max(largest, std::isfinite(x) ? std::abs(x) : 0);
  const double tolerance = largest * (size_of(a.dtype()) == 2 ? 1e-2 : 1e-3);
  return std::ranges::equal(expected, actual, [&](double x, double y) {
    return x == y || std::abs(x - y) <= tolerance || (std::isnan(x) && std::isnan(y));
  });
}

// Times steps on zeros, and compares them on seeded numbers. It has no store, so the programs and
// weights that lose are kept nowhere.
class TestBed {
 public:
  TestBed(const Target& like, const Lowering& lowering)
      : lowering_{weights_, lowering.threads, lowering.taken, lowering.on_device},
        target_(like.context(), nullptr),
        queue_(like.context()) {
    if (const int64_t limit = like.device().max_group; limit < target_.device().max_group) {
      target_.limit_groups(limit);
    }
  }

  Lowering& lowering() { return lowering_; }

  // The step, and how many variants it has. It has no `enqueue` if it cannot be configured.
  std::pair<Step, int> configure(const Node& node, int variant) try {
    StepBuilder builder(node, lowering_, target_, variant);
    find_operator(node)->configure(builder);
    return {builder.finish(), builder.variants()};
  } catch (const Error&) {
    return {};
  }

  std::optional<int64_t> build() try { return target_.build(); } catch (const Error&) {
    return {};  // The steps that it concerns fail when they are timed.
  }

  // Infinite if the device refuses it.
  double seconds(const Step& step) try {
    if (!step.enqueue) return HUGE_VAL;
    const std::vector<DeviceAddress> places = lay_out(step);
    const DeviceArgs args{places.data(), &places[step.inputs.size()], places.back(), queue_};
    const auto mean_of = [&](int launches) {
      const auto launch_all = [&] {
        for (int i = 0; i < launches; ++i) step.enqueue(args);
      };
      return queue_.time(launch_all) / launches;
    };
    double best = mean_of(1);  // With cold caches, and some drivers compile only now.
    const int launches = static_cast<int>(std::clamp(5e-4 / (best + 1e-9), 1., 8.));
    for (int round = 0; round < (launches > 1 ? 3 : 1); ++round) {
      best = std::min(best, mean_of(launches));
    }
    return best;
  } catch (const Error&) {
    queue_.abandon();
    return HUGE_VAL;
  }

  bool agree(const Step& a, const Step& b) {
    const std::vector<Tensor> expected = results(a);
    return !expected.empty() && std::ranges::equal(expected, results(b), match);
  }

 private:
  // None if the step fails.
  std::vector<Tensor> results(const Step& step) {
    std::vector<Tensor> samples, outputs;  // They outlive the commands that use them.
    try {
      const std::vector<DeviceAddress> places = lay_out(step);
      const DeviceAddress* place = places.data();
      for (const Value input : step.inputs) {
        const auto sample = samples.emplace_back(sample_for(input)).bytes();
        for (size_t done = 0, bytes = input.type().bytes(); done < bytes; done += sample.size()) {
          queue_.write({place->buffer, place->offset + done}, sample.data(),
                       std::min(sample.size(), bytes - done));
        }
        ++place;
      }
      step.enqueue({places.data(), place, places.back(), queue_});
      for (const Value output : step.outputs) {
        const auto bytes = outputs.emplace_back(output.type()).bytes();
        if (!bytes.empty()) queue_.read(bytes.data(), *place, bytes.size());
        ++place;
      }
      queue_.wait();
      return outputs;
    } catch (const Error&) {
      queue_.abandon();
      return {};
    }
  }

  // Inputs, outputs, then scratch memory.
  std::vector<DeviceAddress> lay_out(const Step& step) {
    std::vector<DeviceAddress> places(1);
    for (const std::vector<Value>* values : {&step.inputs, &step.outputs}) {
      for (const Value value : *values) {
        places.push_back({.offset = round_up(places.back().offset + value.type().bytes(), 256)});
      }
    }
    const size_t bytes = places.back().offset + step.scratch_bytes;
    if (bytes > memory_bytes_) {
      memory_ = queue_.context().allocate(bytes);
      memory_bytes_ = bytes;
    }
    for (DeviceAddress& place : places) place.buffer = memory_.get();
    queue_.clear(places.front(), bytes);
    return places;
  }

  WeightCache weights_;
  Lowering lowering_;
  Target target_;
  Queue queue_;
  Handle<cl_mem> memory_;
  size_t memory_bytes_ = 0;
};

// A step that has variants, and all that are equal to it.
struct Contest {
  Digest key;
  std::string description;
  Step first;  // Its default variant.
  int variants = 1;
  int copies = 1;
  int tried = 0;
  int best = 0;
  double best_seconds = HUGE_VAL;

  // Variants come in order. One that would lead must give the default's results.
  void enter(const Step& step, TestBed& bed) {
    double seconds = bed.seconds(step);
    const auto leads = [&] { return seconds < best_seconds * kClearGain; };
    if (tried > 0 && leads() && !bed.agree(first, step)) seconds = HUGE_VAL;
    if (const char* path = std::getenv("TWITE_OPENCL_TUNE_LOG")) {
      std::FILE* log = std::fopen(path, "ae");
      require(log != nullptr, "cannot write to {}, which TWITE_OPENCL_TUNE_LOG names",
              in_quotes(path));
      std::fprintf(log, "%s\t%d\t%s\t%.2f\n", description.c_str(), tried, step.kernel.c_str(),
                   seconds * 1e6);
      std::fclose(log);
    }
    if (leads()) {
      best = tried;
      best_seconds = seconds;
    }
    ++tried;
  }
};

// Every node has been taken by then, so the step's own are freed for the while.
Step configure_variant(TestBed& bed, const Contest& contest, int variant) {
  const std::vector<const Node*>& nodes = contest.first.nodes;
  for (const Node* node : std::span(nodes).subspan(1)) bed.lowering().taken.erase(node);
  Step step = bed.configure(*nodes.front(), variant).first;
  bed.lowering().taken.insert(nodes.begin(), nodes.end());
  return step;
}

void hold(std::vector<Contest>& contests, TestBed& bed, double seconds) {
  using Clock = std::chrono::steady_clock;
  const auto has_time = [&, start = Clock::now()] {
    return std::chrono::duration<double>(Clock::now() - start).count() < seconds;
  };
  for (Contest& contest : contests) {
    if (has_time()) contest.enter(contest.first, bed);
  }
  std::stable_sort(contests.begin(), contests.end(), [](const Contest& a, const Contest& b) {
    return a.best_seconds * a.copies > b.best_seconds * b.copies;
  });

  std::vector<std::pair<Contest*, int>> entrants;
  for (Contest& contest : contests) {
    for (int variant = 1; variant < contest.variants; ++variant) {
      entrants.emplace_back(&contest, variant);
    }
  }
  // A batch is compiled at once, and cannot be interrupted.
  const size_t batch = 2 * static_cast<size_t>(usable_cores(allowed_processors()));
  for (size_t first = 0; first < entrants.size() && has_time(); first += batch) {
    std::vector<Step> steps;
    for (size_t i = first; i < std::min(first + batch, entrants.size()); ++i) {
      steps.push_back(configure_variant(bed, *entrants[i].first, entrants[i].second));
    }
    bed.build();
    for (size_t i = 0; i < steps.size() && has_time(); ++i) {
      entrants[first + i].first->enter(steps[i], bed);
    }
  }
}

}  // namespace

Tuner::Tuner(Target& target) : target_(target), device_(target.device().identity()) {
  for (const std::string& feature : target.features().names()) device_ = device_.with(feature);
}

int Tuner::variant(const Node& node, const Lowering& lowering) {
  const Digest key = key_of(node, lowering);
  const std::optional<int32_t> choice = recall(key);
  return choice ? *choice : recall(unfinished(key)).value_or(0);
}

void Tuner::tune(std::span<const Node* const> nodes, const Lowering& lowering, double seconds) {
  Digest whole = device_;  // Spares a graph that is fully tuned the search for its steps.
  for (const Node* node : nodes) whole = whole.with(key_of(*node, lowering));
  if (recall(whole)) return;

  TestBed bed(target_, lowering);
  std::vector<Contest> contests;
  for (const Node* node : nodes) {
    if (!bed.lowering().taken.insert(node).second) continue;
    std::string description = describe(*node, bed.lowering());
    const Digest key = key_of(description);
    auto [step, variants] = bed.configure(*node, 0);
    bed.lowering().taken.insert(step.nodes.begin(), step.nodes.end());
    const auto equal = std::find_if(contests.begin(), contests.end(),
                                    [&](const Contest& contest) { return contest.key == key; });
    if (equal != contests.end()) {
      ++equal->copies;
    } else if (variants > 1 && !recall(key)) {
      contests.push_back({key, std::move(description), std::move(step), variants});
    }
  }
  if (const std::optional<int64_t> limit = bed.build()) {
    target_.limit_groups(*limit);
    return tune(nodes, lowering, seconds);
  }
  hold(contests, bed, seconds);

  bool is_whole = true;
  for (const Contest& contest : contests) {
    if (contest.tried == contest.variants) {
      remember(contest.key, contest.best);
      continue;
    }
    is_whole = false;
    const Digest key = unfinished(contest.key);
    if (contest.best != 0 && !recall(key)) remember(key, contest.best);
  }
  if (is_whole) remember(whole, 0);
}

// The limit on work-groups decides which variants there are.
Digest Tuner::key_of(std::string_view description) const {
  return device_.with(target_.device().max_group).with(description);
}

Digest Tuner::key_of(const Node& node, const Lowering& lowering) const {
  return key_of(describe(node, lowering));
}

std::optional<int32_t> Tuner::recall(const Digest& key) {
  if (const auto found = choices_.find(key); found != choices_.end()) return found->second;
  const auto stored = target_.store() != nullptr ? target_.store()->find(key) : std::nullopt;
  if (!stored || stored->bytes.size() != sizeof(uint16_t)) return {};
  return choices_[key] = *reinterpret_cast<const uint16_t*>(stored->bytes.data());
}

void Tuner::remember(const Digest& key, int32_t variant) {
  choices_[key] = variant;
  if (target_.store() == nullptr) return;
  const auto stored = std::make_shared<const uint16_t>(variant);
  target_.store()->add(key, {std::as_bytes(std::span(stored.get(), 1)), stored});
}

}  // namespace twite::opencl

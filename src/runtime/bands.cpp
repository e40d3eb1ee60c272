#include "runtime/bands.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "base/buffer.h"
#include "base/sizes.h"

namespace twite {
namespace {

constexpr int64_t kMinTensorBytes = 96 << 10;    // Smaller ones stay in the cache as they are.
constexpr int64_t kMaxWorkingBytes = 400 << 10;  // What a second-level cache can be trusted with.
constexpr int64_t kBandBytes = 64 << 10;         // What a band grows to.
constexpr int64_t kMinBandPixels = 48;           // Fewer do not repay a pass over the weights.
constexpr double kMaxRepeatedWork = 0.04;        // On the rows that two threads both need.
constexpr int64_t kPieces = 4;                   // Of a stretch, for other threads to take over.
constexpr size_t kMaxSteps = 8, kMaxInputs = 8;

using Steps = std::vector<AssignedStep*>;

int64_t row_bytes(const Step& step) {
  return static_cast<int64_t>(step.outputs[0].type().bytes()) / step.rows->height.output;
}

// The input rows that neighbouring bands share.
int64_t overlap(const WindowAxis& axis) {
  return std::max<int64_t>(axis.extent() - axis.stride, 0);
}

// Calls visit(step, rows) from the last step to the first, with the most rows of its output that
// `band` rows of the chain's output depend on.
template <class Visit>
void for_each_reach(const Steps& steps, int64_t band, Visit visit) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const WindowAxis& height = (*step)->rows->height;
    band = std::min(band, height.output);
    visit(**step, band);
    band = band * height.stride + overlap(height);
  }
}

int64_t working_bytes(const Steps& steps, int64_t band) {
  int64_t bytes = 0;
  for_each_reach(steps, band, [&](const Step& step, int64_t rows) {
    bytes += rows * row_bytes(step) + static_cast<int64_t>(step.rows->weight_bytes);
  });
  return bytes;
}

double repeated_share(const Steps& steps, int threads) {
  double whole = 0, repeated = 0;
  for_each_reach(steps, 0, [&](const Step& step, int64_t rows) {
    const auto work = static_cast<double>(step.rows->weight_bytes * step.outputs[0].dim(2));
    whole += work * static_cast<double>(step.rows->height.output);
    repeated += work * static_cast<double>(rows * (threads - 1));
  });
  return repeated / std::max(whole, 1.0);
}

// The rows of output in each band, or 0 if the steps are better apart.
int64_t band_rows(const Steps& steps, int threads) {
  const Value output = steps.back()->outputs[0];
  int64_t unit = 1;
  for (const Step* step : steps) unit = std::max(unit, step->rows->unit);
  int64_t band = round_up(ceil_div(kMinBandPixels, output.dim(2)), unit);
  const int64_t share = ceil_div(output.dim(1), threads);
  const bool even = share * threads * 8 <= output.dim(1) * 9;
  if (steps.size() > kMaxSteps || !even || working_bytes(steps, band) > kMaxWorkingBytes ||
      repeated_share(steps, threads) > kMaxRepeatedWork) {
    return 0;
  }
  while (band < share && working_bytes(steps, band + unit) <= kBandBytes) band += unit;
  return band;
}

// Each thread takes one stretch of the output's rows, and keeps the latest rows of each tensor on
// the way in its scratch. One that finishes early takes the last pieces of another's stretch, and
// only then are more rows computed twice.
class Chain {
 public:
  Chain(const Steps& steps, int threads) : band_(band_rows(steps, threads)), threads_(threads) {
    int64_t bytes = 0;
    for (const Step* step : steps) bytes = std::max<int64_t>(bytes, step->rows->scratch_bytes);
    bytes = round_up(bytes, kAlignment);
    for_each_reach(steps, band_, [&](const Step& step, int64_t rows) {
      links_.insert(links_.begin(), {*step.rows, step.inputs.size() - 1, row_bytes(step), rows,
                                     checked_size(bytes)});
      if (&step != steps.back()) bytes += round_up(rows * row_bytes(step), kAlignment);
    });
    progress_offset_ = checked_size(bytes);
    thread_bytes_ = progress_offset_ + round_up(sizeof(Progress), kAlignment);
  }

  size_t scratch_bytes() const { return checked_size(thread_bytes_, threads_); }

  void operator()(const KernelArgs& args) const {
    const auto scratch = [&](int thread) { return args.scratch + thread * thread_bytes_; };
    for (int thread = 0; thread < threads_; ++thread) progress(scratch(thread)).row = -1;
    args.pool.parallel_for(threads_ * kPieces, [&](int64_t piece, int thread) {
      run_rows(args, scratch(thread), start_of(piece), start_of(piece + 1));
    });
  }

 private:
  struct Link {
    RowKernel kernel;
    size_t operands;    // Its inputs after the first.
    int64_t row_bytes;  // Of its output,
    int64_t held;       // of which this many rows wait
    size_t offset;      // here.
  };

  using Rows = std::array<int64_t, kMaxSteps>;  // One of each link's output.

  struct Progress {
    int64_t row;      // Of the output, where the thread can go on from what it holds.
    Rows done, tops;  // Where the rows that it holds end and begin.
  };

  Progress& progress(std::byte* scratch) const {
    return *reinterpret_cast<Progress*>(scratch + progress_offset_);
  }

  // Stretches are of equal length, and are cut between bands.
  int64_t start_of(int64_t piece) const {
    const int64_t rows = links_.back().kernel.height.output, stretch = piece / kPieces;
    const int64_t first = stretch * rows / threads_, last = (stretch + 1) * rows / threads_;
    return first + piece % kPieces * ceil_div(last - first, band_) / kPieces * band_;
  }

  // The first row that the output's `row` depends on or, with `end`, where those before it stop.
  Rows trace(int64_t row, bool end) const {
    Rows rows{};
    for (size_t i = links_.size(); i-- > 0;) {
      const WindowAxis& axis = links_[i].kernel.height;
      rows[i] = row = std::clamp<int64_t>(row, 0, axis.output);
      row = end ? axis.position(row - 1, axis.size - 1) + 1 : axis.position(row, 0);
    }
    return rows;
  }

  void run_rows(const KernelArgs& args, std::byte* scratch, int64_t first, int64_t last) const {
    auto& [row, done, tops] = progress(scratch);
    if (std::exchange(row, last) != first) done = tops = trace(first, false);
    while (first < last) {
      first = std::min(first + band_, last);
      const Rows needed = trace(first, true);
      std::array<const void*, kMaxInputs> inputs{args.inputs[0]};
      const void* const* operands = args.inputs + 1;
      int64_t ring = links_[0].kernel.height.input;
      for (size_t i = 0; i < links_.size(); ++i) {
        const Link& link = links_[i];
        const bool is_last = i + 1 == links_.size();
        const bool wraps = !is_last && links_[i + 1].kernel.reads_ring;
        std::copy_n(operands, link.operands, inputs.begin() + 1);
        operands += link.operands;
        // Kernels address whole tensors, so they are told where row 0 would be.
        const auto origin = [&](int64_t top) {
          return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(scratch + link.offset) -
                                         top * link.row_bytes);
        };
        if (!is_last && !wraps) {
          // The rows that the next link has yet to finish with move to the front.
          const int64_t top =
              std::clamp(links_[i + 1].kernel.height.position(done[i + 1], 0), tops[i], done[i]);
          std::memmove(scratch + link.offset,
                       scratch + link.offset + (top - tops[i]) * link.row_bytes,
                       (done[i] - top) * link.row_bytes);
          tops[i] = top;
        }
        while (done[i] < needed[i]) {
          const int64_t top = wraps ? done[i] - done[i] % link.held : tops[i];
          const int64_t end = wraps ? std::min(needed[i], top + link.held) : needed[i];
          void* const output = is_last ? args.outputs[0] : origin(top);
          link.kernel.run({inputs.data(), &output, scratch, args.pool}, {done[i], end, ring});
          done[i] = end;
        }
        inputs[0] = origin(wraps ? 0 : tops[i]);
        ring = link.held;
      }
    }
  }

  std::vector<Link> links_;
  int64_t band_;
  int threads_;
  size_t progress_offset_ = 0, thread_bytes_ = 0;
};

AssignedStep joined(const Steps& steps, int threads) {
  AssignedStep step = *steps.front();
  for (const Step* next : std::span(steps).subspan(1)) {
    step.kernel += " > " + next->kernel;
    step.nodes.insert(step.nodes.end(), next->nodes.begin(), next->nodes.end());
    step.inputs.insert(step.inputs.end(), next->inputs.begin() + 1, next->inputs.end());
  }
  Chain chain(steps, threads);
  step.outputs = steps.back()->outputs;
  step.scratch_bytes = chain.scratch_bytes();
  step.run = std::move(chain);
  step.rows.reset();
  return step;
}

bool can_follow(const Step& step, int threads) {
  const Value input = step.inputs[0];
  const int64_t least = kMinTensorBytes / (threads > 1 ? 4 : 1);  // Threads also save a hand-off.
  return input.uses().size() == 1 && static_cast<int64_t>(input.type().bytes()) >= least;
}

}  // namespace

std::vector<AssignedStep> join_bands(std::vector<AssignedStep> steps, int threads) {
  std::unordered_map<int, AssignedStep*> makers;  // By the value that they make.
  std::unordered_map<const Step*, Steps> chains;  // By their last steps.
  Steps followers;
  for (AssignedStep& step : steps) {
    if (!step.rows || step.inputs.size() > kMaxInputs) continue;
    if (makers.contains(step.inputs[0].id()) && can_follow(step, threads))
      followers.push_back(&step);
    makers[step.outputs[0].id()] = &step;
    chains[&step] = {&step};
  }
  // The largest tensors have the first claim on the cache.
  std::stable_sort(followers.begin(), followers.end(), [](const Step* a, const Step* b) {
    return a->inputs[0].type().bytes() > b->inputs[0].type().bytes();
  });
  std::unordered_map<const Step*, const Step*> ends;  // Of the chains, by their first steps.
  for (const Step* follower : followers) {
    const Step* maker = makers[follower->inputs[0].id()];
    const Step* end = ends.contains(follower) ? ends[follower] : follower;
    Steps chain = chains[maker];
    chain.insert(chain.end(), chains[end].begin(), chains[end].end());
    if (band_rows(chain, threads) == 0) continue;
    ends[chain.front()] = end;
    chains[end] = std::move(chain);
    chains[maker].clear();
  }

  std::vector<AssignedStep> result;
  for (AssignedStep& step : steps) {
    const auto chain = chains.find(&step);
    if (chain == chains.end() || chain->second.size() == 1) {
      result.push_back(std::move(step));
    } else if (!chain->second.empty()) {
      result.push_back(joined(chain->second, threads));
    }
  }
  return result;
}

}  // namespace twite

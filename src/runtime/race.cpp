#include "runtime/race.h"

#include <algorithm>
#include <cmath>

#include "runtime/min_cut.h"
#include "runtime/timing.h"

namespace twite {
namespace {

constexpr double kClearGain = 0.95;  // Of a division, over either whole.

// Stages of one form share a verdict while their work is within a factor of two, so a model whose
// sizes keep changing is seldom timed.
Digest key_of(const PlacedStage& stage) {
  Digest key = Digest().with("race");
  double work = 0;
  for (const Node& node : stage.head->nodes()) {
    const Placement& placement = stage.placement;
    key = key.with(node.op().name())
              .with(to_string(node.result().dtype()))
              .with(static_cast<int64_t>(placement.pinned.count(&node) +
                                         2 * placement.on_device.count(&node) +
                                         4 * placement.on_reference.count(&node)));
    work += work_of(node);
  }
  return key.with(std::ilogb(work + 1));
}

// `placement`, with each node that can move on the side that makes the sum of all times least.
Placement cheapest_division(const Graph& graph, Placement placement, const NodeSeconds& on_host,
                            const NodeSeconds& on_device, const CopyCost& copy) {
  constexpr size_t kHost = MinCut::kSource, kDevice = MinCut::kSink;
  MinCut cut;
  std::unordered_map<const Node*, size_t> vertices;
  for (const Node* node : placement.on_device) {
    const size_t vertex = vertices[node] = on_host.contains(node) ? cut.add_vertex() : kDevice;
    if (vertex == kDevice) continue;
    cut.add_edge(vertex, kDevice, on_host.at(node));
    cut.add_edge(kHost, vertex, on_device.contains(node) ? on_device.at(node) : 0);
  }
  const std::vector<std::vector<const Node*>> ends = ends_of_values(graph);
  const auto add_copy = [&](Value value) {
    std::vector<size_t> group;
    for (const Node* end : ends[value.id()]) {
      group.push_back(vertices.contains(end) ? vertices.at(end) : kHost);
    }
    cut.add_group(group, copy.seconds(value.type().bytes()));
  };
  for (const Value input : graph.inputs()) add_copy(input);
  for (const Node& node : graph.nodes())
    std::for_each(node.results().begin(), node.results().end(), add_copy);

  const std::vector<bool> is_on_host = cut.solve();
  for (const auto& [node, vertex] : vertices) {
    if (is_on_host[vertex]) placement.on_device.erase(node);
  }
  return placement;
}

// What to time on the host for a division: whatever can move, unless it would crawl there.
Placement rival_of(const Graph& graph, Placement placement, const Backend& host) {
  for (const Node& node : graph.nodes()) {
    if (placement.is_movable(node) && (multiply_adds(node) == 0 || !host.validate(node))) {
      placement.on_device.erase(&node);
    }
  }
  return placement;
}

std::string sides_of(const Graph& graph, const Placement& placement) {
  std::string sides;
  for (const Node& node : graph.nodes()) sides += placement.on_device.contains(&node) ? 'd' : 'h';
  return sides;
}

std::string microseconds(double seconds) { return formatted("{} us", std::llround(seconds * 1e6)); }

}  // namespace

PlacedStage Race::choose(PlacedStage on_host, const std::function<PlacedStage()>& on_device) {
  if (on_host.placement.reasons.empty()) return on_host;  // It has no work, or all of it is pinned.
  PlacedStage other;
  const auto prepared = [&]() -> PlacedStage& { return other.head ? other : other = on_device(); };
  const Digest key = key_of(on_host);
  const Verdict* verdict = recall(key);
  if (verdict == nullptr) verdict = remember(key, measure(on_host, prepared));

  const auto [host, device, divided, round_trip] = verdict->times;
  std::string reason = "auto could not time it on inputs of zeros";
  if (host > 0) {
    reason = formatted("auto timed {} on the CPU and ", microseconds(host));
    reason += device > 0 ? microseconds(device) + " on the device"
                         : microseconds(round_trip) + " to reach the device and return";
    if (divided > 0) reason += formatted(", but {} divided", microseconds(divided));
  }
  if (verdict->sides.empty()) {
    for (auto& [node, text] : on_host.placement.reasons) {
      if (!on_host.placement.pinned.contains(node)) text = reason;
    }
    return on_host;
  }
  // Other sizes may have been rewritten to other nodes, which then stay as they are.
  if (prepared().head->nodes().size() == verdict->sides.size()) {
    for (size_t i = 0; const Node& node : other.head->nodes()) {
      if (verdict->sides[i++] == 'h' && other.placement.is_movable(node)) {
        other.placement.move_to_host(node, reason);
      }
    }
  }
  return other;
}

Race::Verdict Race::measure(const PlacedStage& on_host,
                            const std::function<const PlacedStage&()>& on_device) {
  Timer timer(backends_, device_, threads_);
  Times times;
  try {
    times.host = timer.time(*on_host.head, on_host.placement).seconds;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    return {};  // The model refuses zeros. Any later error is the device's, and is reported.
  }
  const CopyCost copy = timer.copy_cost();
  times.round_trip = 2 * copy.seconds(0);
  if (times.host <= times.round_trip) return {times};  // So nothing need be compiled.

  const Graph& graph = *on_device().head;
  const Placement& whole = on_device().placement;
  const Timing device = timer.time(graph, whole);
  times.device = device.seconds;
  const bool device_leads = !whole.on_device.empty() && times.device < times.host;

  const Placement rival = rival_of(graph, whole, *backends_.host.front());
  Timing moved = timer.time(graph, rival);
  for (const Node* node : rival.on_device) moved.nodes.erase(node);
  const Placement division = cheapest_division(graph, whole, moved.nodes, device.nodes, copy);
  if (const size_t count = division.on_device.size(); count > 0 && count < whole.on_device.size()) {
    const double divided = timer.time(graph, division).seconds;
    if (divided < kClearGain * std::min(times.host, times.device)) {
      times.divided = divided;
      return {times, sides_of(graph, division)};
    }
  }
  return {times, device_leads ? sides_of(graph, whole) : ""};
}

const Race::Verdict* Race::recall(const Digest& key) {
  if (const auto found = verdicts_.find(key); found != verdicts_.end()) return &found->second;
  const auto stored = store_ != nullptr ? store_->find(key) : std::nullopt;
  if (!stored || stored->bytes.size() < sizeof(Times)) return nullptr;
  const auto* text = reinterpret_cast<const char*>(stored->bytes.data());
  return &(verdicts_[key] = {*reinterpret_cast<const Times*>(text),
                             {text + sizeof(Times), text + stored->bytes.size()}});
}

const Race::Verdict* Race::remember(const Digest& key, Verdict verdict) {
  if (store_ != nullptr) {
    const auto text = std::make_shared<const std::string>(
        std::string(reinterpret_cast<const char*>(&verdict.times), sizeof(Times)) + verdict.sides);
    store_->add(key, {std::as_bytes(std::span(*text)), text});
  }
  return &(verdicts_[key] = std::move(verdict));
}

}  // namespace twite

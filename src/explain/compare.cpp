// Tools rename, fuse and transpose layers, and name a fused one after any of its parts. So layers
// are paired by what they compute, and names decide only where nothing is near.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "explain/inputs.h"

namespace twite {
namespace {

constexpr double kUsualTolerance = 0.1;
constexpr double kNear = 0.5;  // Tensors that have nothing in common are 1 or more apart.
constexpr size_t kSampled = 512;

// The same numbers, as they are and with their channels last.
enum Order : uint8_t { kAsIs, kChannelsLast };
using Orders = std::pair<Order, Order>;

// What a layer gives to the other layers.
struct Result {
  Layer layer;
  std::vector<std::string> names;  // Of its layers, and of the tensor.
  Tensor tensor;
  std::array<std::vector<double>, 2> samples;  // By order.

  std::vector<double> reals(Order order) const {
    return to_reals(order == kAsIs ? tensor : explain::with_channels_last(tensor));
  }

  void take(const ConstView& view) {
    tensor = Tensor::copy_of(as_real_parts(view));
    for (const Order order : {kAsIs, kChannelsLast}) {
      if (order == kChannelsLast && tensor.type.rank() < 3) continue;
      const std::vector<double> values = reals(order);
      for (uint64_t i = 0; i < std::min(values.size(), kSampled); ++i) {
        samples[order].push_back(values[i * 2654435761U % values.size()]);  // A prime stride.
      }
    }
  }
};

struct Results {
  std::vector<Result> layers, outputs;
};

Results run(const Model& model, Inputs inputs, const SessionOptions& options) {
  require_runnable(model);
  std::unordered_multimap<int, std::string> names;
  for (const auto& [name, value] : model.tensors) {
    if (value) names.emplace(value.id(), name);
  }
  Results results;
  for (const TensorInfo& output : model.outputs) {
    results.outputs.push_back({{output.name, "output"}, {output.name}});
  }
  Model exposed = model;
  std::vector<Value> outputs = model.graph->outputs();
  for (const Node& node : model.graph->nodes()) {
    const std::vector<Layer>& layers = node.origin()->layers;
    const auto leaves = [&](const Use& use) {
      return use.user == nullptr || layers.empty() || use.user->origin()->layers != layers;
    };
    for (const Value value : node.results()) {
      if (value.constant() || std::none_of(value.uses().begin(), value.uses().end(), leaves))
        continue;
      const Layer unnamed{formatted("%{}", value.id()), std::string(node.op().name())};
      Result& result =
          results.layers.emplace_back(Result{layers.empty() ? unnamed : layers.front()});
      for (const Layer& layer : layers) result.names.push_back(layer.name);
      for (auto [name, end] = names.equal_range(value.id()); name != end; ++name) {
        result.names.push_back(name->second);
      }
      outputs.insert(outputs.end() - std::ssize(model.initial_state), value);
      exposed.outputs.push_back({result.layer.name, value.type()});
    }
  }
  exposed.graph = extract(*model.graph, model.graph->inputs(), outputs);
  exposed.tensors.clear();

  // Exposed tensors are not fused away, so the outputs come from the model as it is.
  Session whole(model, options);
  for (size_t i = 0; const ConstView& view : whole.run(inputs)) results.outputs[i++].take(view);
  Session session(std::move(exposed), options);
  for (size_t i = 0; const ConstView& view : session.run(inputs).subspan(model.outputs.size())) {
    results.layers[i++].take(view);
  }
  return results;
}

double error_of(const std::vector<double>& want, const std::vector<double>& got) {
  double difference = 0;
  double norm = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::isfinite(want[i])) norm += want[i] * want[i];
    if (want[i] == got[i] || (std::isnan(want[i]) && std::isnan(got[i]))) continue;
    difference += (want[i] - got[i]) * (want[i] - got[i]);
  }
  const double error = difference == 0 ? 0 : std::sqrt(difference / norm);
  return std::isnan(error) ? INFINITY : error;
}

// The orders in which two results are nearest, and their error as far as samples tell.
struct Pairing {
  Orders orders;
  double error = INFINITY;
};

std::optional<Pairing> pair_up(const Result& a, const Result& b) {
  const Shape &first = a.tensor.shape(), &second = b.tensor.shape();
  if (first.product() != second.product()) return std::nullopt;
  Pairing best{{kAsIs, kAsIs}, error_of(a.samples[kAsIs], b.samples[kAsIs])};
  for (const Orders& orders : {Orders(kChannelsLast, kAsIs), Orders(kAsIs, kChannelsLast)}) {
    const std::vector<double>&x = a.samples[orders.first], &y = b.samples[orders.second];
    const double error = x.size() == y.size() && !x.empty() ? error_of(x, y) : INFINITY;
    if (error < best.error) best = {orders, error};
  }
  return best;
}

LayerMatch match_of(const Result& a, const Result& b) {
  const std::optional<Pairing> pairing = pair_up(a, b);
  if (!pairing) return {a.layer, b.layer, INFINITY};
  const auto [first, second] = pairing->orders;
  return {a.layer, b.layer, error_of(a.reals(first), b.reals(second)), first != second};
}

bool share_a_name(const Result& a, const Result& b) {
  return std::find_first_of(a.names.begin(), a.names.end(), b.names.begin(), b.names.end()) !=
         a.names.end();
}

// The candidate that `other` stands for. A reshape or a transpose is as near as its operand, so
// ties go to the same name, then to one that is still free, then to the same shape.
const Result* counterpart(const Result& other, const std::vector<Result>& candidates,
                          const std::unordered_map<const Result*, const Result*>& taken) {
  const Result* best = nullptr;
  std::tuple<double, bool, bool, bool> least;
  for (const Result& candidate : candidates) {
    const std::optional<Pairing> pairing = pair_up(candidate, other);
    if (!pairing) continue;
    const bool is_named = share_a_name(candidate, other);
    if (pairing->error >= kNear && !is_named) continue;
    const std::tuple rank{std::min(pairing->error, kNear), !is_named, taken.contains(&candidate),
                          candidate.tensor.shape() != other.tensor.shape()};
    if (best != nullptr && rank >= least) continue;
    best = &candidate;
    least = rank;
  }
  return best;
}

void match_layers(const Results& first, const Results& second, CompareReport& comparison) {
  // Of a float layer and the quantizing after it, the last has the whole error.
  std::unordered_map<const Result*, const Result*> last_for;
  std::vector<std::pair<const Result*, const Result*>> pairs;
  for (const Result& other : second.layers) {
    const Result* source = counterpart(other, first.layers, last_for);
    if (source == nullptr) {
      comparison.unmatched_in_other.push_back(other.layer);
    } else {
      pairs.emplace_back(source, last_for[source] = &other);
    }
  }
  for (const auto& [source, other] : pairs) {
    if (last_for[source] == other) comparison.layers.push_back(match_of(*source, *other));
  }
  for (const Result& source : first.layers) {
    if (!last_for.contains(&source)) comparison.unmatched.push_back(source.layer);
  }
}

// By name if the other has them all, or else by position.
std::vector<size_t> positions_in(std::span<const TensorInfo> others,
                                 std::span<const TensorInfo> tensors, std::string_view what) {
  std::vector<size_t> positions;
  for (const TensorInfo& tensor : tensors) {
    const std::optional<size_t> found = find_tensor(others, tensor.name);
    if (found && std::count(positions.begin(), positions.end(), *found) == 0)
      positions.push_back(*found);
  }
  if (positions.size() == tensors.size()) return positions;
  require(others.size() == tensors.size(), "one model has {} {} and the other {}, with other names",
          others.size(), what, tensors.size());
  positions.resize(tensors.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

// A quantized input tells the range that the model is meant for, and a fixed one its shape, so
// seeds are drawn from those.
std::vector<Tensor> seeded_for(const Model& model, const Model& other,
                               std::span<const size_t> sources) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < model.inputs.size(); ++i)
    inputs.push_back(explain::seeded_input(model, i));
  for (size_t i = 0; i < other.inputs.size(); ++i) {
    const TensorInfo& input = model.inputs[sources[i]];
    const Type& theirs = other.inputs[i].type;
    if ((theirs.element.is_quantized() && !input.type.element.is_quantized()) ||
        (theirs.is_static() && !input.type.is_static())) {
      inputs[sources[i]] =
          explain::converted(explain::seeded_input(other, i), {other, i}, {model, sources[i]})
              .tensor;
    }
  }
  return inputs;
}

}  // namespace

CompareReport compare_models(const Model& model, const Model& other, Inputs inputs,
                             const VerifyOptions& options) {
  CompareReport comparison{.tolerance = options.tolerance.value_or(kUsualTolerance)};
  require(comparison.tolerance >= 0, "a tolerance cannot be {}", comparison.tolerance);
  const std::vector<size_t> sources = positions_in(model.inputs, other.inputs, "inputs");
  const std::vector<size_t> outputs = positions_in(model.outputs, other.outputs, "outputs");
  const std::vector<Tensor> seeded =
      inputs.empty() ? seeded_for(model, other, sources) : std::vector<Tensor>();
  std::vector<ConstView> views(inputs.begin(), inputs.end());
  views.insert(views.end(), seeded.begin(), seeded.end());
  const Results first = run(model, views, options.session);

  std::vector<Tensor> converted;
  bool keeps_layout = true;
  for (const size_t source : sources) {
    const ConstView given{model.inputs[source].type.with_shape(views[source].shape()),
                          views[source].data};
    const auto [tensor, has_moved] =
        explain::converted(given, {model, source}, {other, converted.size()});
    converted.push_back(tensor);
    keeps_layout = keeps_layout && !has_moved;
  }
  const Results second =
      run(other, std::vector<ConstView>(converted.begin(), converted.end()), options.session);

  match_layers(first, second, comparison);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Result &a = first.outputs[outputs[i]], &b = second.outputs[i];
    // Two models that are used alike must also give their outputs in one order.
    comparison.outputs.push_back(
        keeps_layout && a.tensor.shape() == b.tensor.shape()
            ? LayerMatch{a.layer, b.layer, error_of(a.reals(kAsIs), b.reals(kAsIs))}
            : match_of(a, b));
  }
  for (const std::vector<LayerMatch>* matches : {&comparison.outputs, &comparison.layers}) {
    const auto out = std::find_if(matches->begin(), matches->end(), [&](const LayerMatch& match) {
      return match.error > comparison.tolerance;
    });
    if (out == matches->end()) break;
    comparison.departure = *out;
  }
  return comparison;
}

}  // namespace twite

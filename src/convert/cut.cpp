// Fixes a model's shapes, and cuts it at named tensors.
#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "convert/steps.h"
#include "formats/blocked.h"
#include "formats/static_control.h"

namespace twite::conversion {
namespace {

using List = std::vector<Value>;

// The fewest edits that make `word` a part of `text`.
size_t edits_to_find(std::string_view word, std::string_view text) {
  constexpr size_t kLongest = 256;
  text = text.substr(0, kLongest);
  std::vector<size_t> row(text.size() + 1);
  for (const char letter : word.substr(0, kLongest)) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t best =
          std::min({diagonal + (letter == text[i - 1] ? 0 : 1), row[i] + 1, row[i - 1] + 1});
      diagonal = std::exchange(row[i], best);
    }
  }
  return *std::min_element(row.begin(), row.end());
}

// Profiles and errors name layers, so a layer's own tensors come first.
std::string nearest_names(const Model& model, const std::string& name) {
  constexpr size_t kMostNames = 3;
  std::vector<std::tuple<size_t, size_t, std::string_view>> ranked;
  const auto rank = [&](std::string_view known, const Node* node) {
    const bool of_layer =
        node && !node->origin()->layers.empty() && node->origin()->layers[0].name == name;
    ranked.emplace_back(of_layer ? 0 : 1 + edits_to_find(name, known), known.size(), known);
  };
  for (const TensorInfo& input : model.inputs) rank(input.name, nullptr);
  for (const auto& [known, value] : model.tensors) rank(known, value.producer());
  std::sort(ranked.begin(), ranked.end());
  std::string names;
  for (size_t i = 0; i < std::min(ranked.size(), kMostNames); ++i) {
    names += (i == 0 ? "; the nearest names are " : ", ") + in_quotes(std::get<2>(ranked[i]));
  }
  return names;
}

struct Tensors {
  std::vector<TensorInfo> infos;
  List values;

  void add(const Model& model, const std::string& name) {
    if (const auto input = find_tensor(model.inputs, name)) {
      add(model.inputs[*input], model.graph->inputs()[*input]);
    } else if (const auto output = find_tensor(model.outputs, name)) {
      add(model.outputs[*output], model.graph->outputs()[*output]);
    } else {
      const auto found = model.tensors.find(name);
      if (found == model.tensors.end()) {
        fail("no layer gives a tensor {}{}", in_quotes(name), nearest_names(model, name));
      }
      const Value value = found->second;
      require(!value.producer() || !value.producer()->is_erased(),
              "none of the model's outputs depends on tensor {}", in_quotes(name));
      add({.name = name, .type = value.type(), .alias = model.signature.empty() ? "" : name},
          value);
    }
    require(find_tensor(infos, infos.back().name) == infos.size() - 1, "tensor {} is named twice",
            in_quotes(name));
  }

  void add(TensorInfo info, Value value) {
    infos.push_back(std::move(info));
    values.push_back(value);
  }
};

// What it takes to compute `ends` from `starts`, run after run.
class Needs {
 public:
  Needs(const Graph& graph, Values starts, Values ends, Values state, Values next_state)
      : needed_(graph.num_values()) {
    List work(ends.begin(), ends.end());
    while (!work.empty()) {
      const Value value = work.back();
      work.pop_back();
      if (!value || has(value)) continue;
      needed_[value.id()] = true;
      if (std::count(starts.begin(), starts.end(), value) > 0) continue;
      if (const Node* node = value.producer() ? value.producer() : blocked_maker(value)) {
        work.insert(work.end(), node->operands().begin(), node->operands().end());
      }
      const auto variable = std::find(state.begin(), state.end(), value);
      if (variable != state.end()) work.push_back(next_state[variable - state.begin()]);
    }
  }

  bool has(Value value) const { return needed_[value.id()]; }
  bool has(const Node& blocked) const { return blocked_.contains(&blocked); }

 private:
  const Node* blocked_maker(Value value) {
    for (const auto& [user, index] : value.uses()) {
      const auto* op = user ? user->as<Blocked>() : nullptr;
      if (op && std::cmp_greater_equal(index, op->operands)) return *blocked_.insert(user).first;
    }
    return nullptr;
  }

  std::vector<bool> needed_;
  std::set<const Node*> blocked_;
};

// Only a batch size is assumed. An input that stays open matters only if the part needs it.
Type fixed_type(const TensorInfo& input, const ConvertOptions& options) {
  if (!input.type.ranked || input.type.is_static()) return input.type;
  Shape shape = input.default_shape;
  if (shape.size() > 1 && shape[0] == kUnknownDim) shape[0] = 1;
  if (shape.contains(kUnknownDim)) return input.type;
  note(options, formatted("input {} is {}; its shape is now fixed at {}", in_quotes(input.name),
                          input.type.shape, shape));
  return input.type.with_shape(shape);
}

Type given_type(const TensorInfo& start, const Shape& shape, const ConvertOptions& options) {
  const Type& type = start.type;
  require(!type.is_static() || type.shape == shape, "tensor {} is {}, so its shape cannot be {}",
          in_quotes(start.name), type, shape);
  if (type.dtype() != DType::kUnknown) return type.with_shape(shape);
  note(options, formatted("tensor {} is taken to be {}", in_quotes(start.name), DType::kF32));
  return {DType::kF32, shape};
}

class Cut {
 public:
  Cut(const Model& model, const ConvertOptions& options) : model_(model), options_(options) {
    for (const std::string& name : options.inputs) starts_.add(model, name);
    for (const std::string& name : options.outputs) ends_.add(model, name);
    for (size_t i = 0; options.outputs.empty() && i < model.outputs.size(); ++i) {
      ends_.add(model.outputs[i], model.graph->outputs()[i]);
    }
    for (const auto& given : options.shapes) {
      require(find_tensor(starts_.infos, given.first).has_value(),
              "a shape is given for {}, but the cut has no such input", in_quotes(given.first));
    }
  }

  std::vector<Blocker> blockers() const {
    if (is_whole()) return model_.blockers;
    const Graph& graph = *model_.graph;
    const Needs needs(graph, starts_.values, ends_.values, state_of(graph), next_state_of(graph));
    std::vector<Blocker> found;
    for (const Node& node : graph.nodes()) {
      if (!needs.has(node)) continue;
      const std::vector<Blocker>& own = node.as<Blocked>()->blockers;
      found.insert(found.end(), own.begin(), own.end());
    }
    return found;
  }

  Model part() const {
    const std::unique_ptr<Graph> graph = specialized();
    const Values starts = Values(graph->outputs()).first(starts_.values.size());
    const Values ends = Values(graph->outputs()).subspan(starts.size(), ends_.values.size());
    const Values state = state_of(*graph), next_state = next_state_of(*graph);
    const Needs needs(*graph, starts, ends, state, next_state);

    Tensors inputs;
    for (size_t i = 0; i < starts.size(); ++i) {
      const std::string name = in_quotes(starts_.infos[i].name);
      require(!starts[i].constant(), "tensor {} is constant, so it cannot be an input", name);
      require(needs.has(starts[i]) && std::count(starts.begin(), starts.end(), starts[i]) == 1,
              "tensor {} cannot be an input, as no output would depend on it", name);
      inputs.add(starts_.infos[i], starts[i]);
    }
    for (size_t i = 0; i < model_.inputs.size(); ++i) {
      const Value input = graph->inputs()[i];
      if (std::count(starts.begin(), starts.end(), input) > 0) continue;
      if (is_whole() || needs.has(input)) inputs.add(model_.inputs[i], input);
    }
    for (size_t i = 0; i < inputs.values.size(); ++i) {
      require(inputs.values[i].type().is_static(), "input {} is {}, so its shape must be given",
              in_quotes(inputs.infos[i].name), inputs.values[i].type());
    }

    Model part{model_.name, model_.format, inputs.infos, ends_.infos, {}, model_.signature};
    if (!part.signature.empty()) part.signatures = {part.signature};
    part.operator_counts = model_.operator_counts;
    List outputs(ends.begin(), ends.end());
    for (size_t i = 0; i < state.size(); ++i) {
      if (!is_whole() && !needs.has(state[i])) continue;
      part.initial_state.push_back(model_.initial_state[i]);
      inputs.values.push_back(state[i]);
      outputs.push_back(next_state[i]);
    }
    part.graph = extract(*graph, inputs.values, outputs);
    return part;
  }

 private:
  bool is_whole() const { return options_.inputs.empty() && options_.outputs.empty(); }

  Values state_of(const Graph& graph) const {
    return Values(graph.inputs()).subspan(model_.inputs.size(), model_.initial_state.size());
  }
  Values next_state_of(const Graph& graph) const {
    return Values(graph.outputs()).last(model_.initial_state.size());
  }

  // Gives (starts, ends, next state). Cutting comes later, so that the starts learn their types,
  // and layers that read only the shapes of earlier tensors no longer need those.
  std::unique_ptr<Graph> specialized() const {
    List inputs = model_.graph->inputs();
    std::vector<Type> types = types_of(inputs);
    std::vector<bool> is_given(model_.inputs.size());
    for (const auto& [name, shape] : options_.shapes) {
      const size_t start = find_tensor(starts_.infos, name).value_or(0);
      const Type type = given_type(starts_.infos[start], shape, options_);
      if (const auto input = find_tensor(model_.inputs, name)) {
        types[*input] = type;
        is_given[*input] = true;
      } else {
        inputs.push_back(starts_.values[start]);
        types.push_back(type);
      }
    }
    for (size_t i = 0; i < model_.inputs.size(); ++i) {
      if (!is_given[i]) types[i] = fixed_type(model_.inputs[i], options_);
    }
    for (size_t i = model_.inputs.size(); const Tensor& state : model_.initial_state) {
      types[i++] = state.type;
    }
    List outputs = starts_.values;
    for (const Values more : {Values(ends_.values), next_state_of(*model_.graph)}) {
      outputs.insert(outputs.end(), more.begin(), more.end());
    }
    return specialize(*extract(*model_.graph, inputs, outputs), types);
  }

  const Model& model_;
  const ConvertOptions& options_;
  Tensors starts_;
  Tensors ends_;
};

}  // namespace

Model fixed_part(const Model& model, const ConvertOptions& options) {
  Model blocked{.name = model.name};
  try {
    const Cut cut(model, options);
    blocked.blockers = cut.blockers();
    if (blocked.blockers.empty()) return cut.part();
  } catch (const Error&) {
    rethrow_within(model.name);
  }
  require_runnable(blocked);
  return blocked;
}

}  // namespace twite::conversion

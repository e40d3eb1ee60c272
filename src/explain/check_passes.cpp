// Each rewrite must give what it replaces, and each pass must keep the graph's outputs. Both are
// measured on the same operands before and after, so that rounding does not pile up.
#include <algorithm>

#include "explain/checks.h"

namespace twite::explain {
namespace {

Value used_by(const Use& use, const Graph& graph) {
  return use.user != nullptr ? use.user->operand(use.index) : graph.outputs()[use.index];
}

void add_layers(std::vector<Layer>& layers, const Node* node) {
  if (node == nullptr) return;
  for (const Layer& layer : node->origin()->layers) {
    if (std::count(layers.begin(), layers.end(), layer) == 0) layers.push_back(layer);
  }
}

class PassChecker {
 public:
  PassChecker(Checks& checks, const Graph& head, Inputs inputs)
      : checks_(checks),
        graph_(extract(head, head.inputs(), head.outputs())),
        trace_(checks.reference, *graph_, inputs) {}

  std::optional<Departure> run() {
    const SessionOptions& session = checks_.options.session;
    start_pass();
    optimize(*graph_,
             {.disabled_rules = session.disabled_rules,
              .after_pass = [&](std::string_view pass, const Graph&) { finish_pass(pass); },
              .on_rewrite = [&](std::string_view rule, const Node& node) { watch(rule, node); }});

    const Backends& backends = checks_.planner.backends();
    const BackendKind chosen = backends.device ? BackendKind::kOpenCl : BackendKind::kCpu;
    const Backend& backend =
        backends.of(session.backend == BackendKind::kAuto ? chosen : session.backend);
    backend.prepare(*graph_);
    finish_pass(formatted("prepare-{}", backend.name()));
    return std::move(departure_);
  }

 private:
  // What a node or an output read before the pass.
  struct Reading {
    Value value;
    Datum::Ptr datum;  // Null for a constant operand.
  };

  // A rule is reported before it takes effect. Its result is found later, where the old one was.
  struct Rewrite {
    std::string rule;
    const Node* replaced;
    Use use;
    Datum::Ptr expected;
    double least_scale;
  };

  double scale_at(const Node* node) {
    std::vector<Tensor> operands;
    for (const Datum::Ptr& datum : node ? trace_.operands_of(*node) : std::vector<Datum::Ptr>()) {
      if (datum) operands.push_back(datum->tensor);
    }
    return least_scale(operands);
  }

  void start_pass() {
    decltype(readings_) readings;
    for (const Node& node : graph_->nodes()) {
      for (size_t i = 0; Datum::Ptr & datum : trace_.operands_of(node)) {
        readings[&node].push_back({node.operand(i++), std::move(datum)});
      }
    }
    for (const Value output : graph_->outputs()) {
      readings[nullptr].push_back({output, trace_[output]});
    }
    readings_ = std::move(readings);
    narrowest_ = narrowest_float(*graph_);
    tolerance_ = checks_.pass_tolerance(*graph_);
    has_drifted_ = has_moved_integers_ = false;
  }

  void watch(std::string_view rule, const Node& node) {
    check_rewrite();
    if (departure_ || node.result().uses().empty()) return;
    rewrite_ = {std::string(rule), &node, node.result().uses().front(), trace_[node.result()],
                scale_at(&node)};
  }

  void check_rewrite() {
    const std::optional<Rewrite> rewrite = std::exchange(rewrite_, std::nullopt);
    if (!rewrite) return;
    ++checks_.report.rewrites;
    const Value replacement = used_by(rewrite->use, *graph_);
    const Datum::Ptr got = trace_[replacement];
    if (got->digest == rewrite->expected->digest) return;
    trace_.forget_after(replacement);
    const Tolerance tolerance{tolerance_, rewrite->rule == "fold-quantize", rewrite->least_scale};
    const Difference difference = checks_.measure(got->tensor, rewrite->expected->tensor, tolerance,
                                                  checks_.report.pass_error);
    has_drifted_ = true;
    has_moved_integers_ |= difference.is_integer;
    if (difference.beyond == 0) return;
    departure_ = {.kind = Departure::Kind::kPass, .rule = rewrite->rule, .difference = difference};
    add_layers(departure_->layers, replacement.producer());
    add_layers(departure_->layers, rewrite->replaced);
  }

  // Runs the new graph. Where a node that the pass kept now reads nearly what it read before, it
  // gets the old data again. A pass may change inner values as long as the outputs stay.
  std::optional<Departure> compare_outputs(double tolerance) {
    std::optional<Departure> first;
    const auto keeps = [&](const Reading& old, Value value) {
      const Datum::Ptr datum = trace_[value];
      if (datum->digest == old.datum->digest) return true;
      double error = 0;
      const Difference difference =
          checks_.measure(datum->tensor, old.datum->tensor, {tolerance, 0, least_scale({})}, error);
      if (difference.beyond == 0) {
        checks_.report.pass_error = std::max(checks_.report.pass_error, error);
      } else if (!first) {
        first = {.kind = Departure::Kind::kPass, .difference = difference};
        add_layers(first->layers, old.value.producer());
        add_layers(first->layers, value.producer());
      }
      return difference.beyond == 0;
    };
    trace_.forget_all_but(graph_->inputs());
    for (const Node& node : graph_->nodes()) {
      if (node.result().constant()) continue;
      std::vector<Datum::Ptr> operands = trace_.operands_of(node);
      for (size_t i = 0; const Reading& old : readings_[&node]) {
        if (old.datum && operands[i] && keeps(old, node.operand(i))) operands[i] = old.datum;
        ++i;
      }
      trace_.run(node, operands);
    }
    bool all_kept = true;
    for (size_t i = 0; const Reading& old : readings_[nullptr]) {
      all_kept &= keeps(old, graph_->outputs()[i++]);
    }
    return all_kept ? std::nullopt : first;
  }

  void finish_pass(std::string_view pass) {
    check_rewrite();
    if (departure_ && departure_->pass.empty()) departure_->pass = pass;
    if (departure_) return;
    ++checks_.report.passes;
    const Trace held = trace_;  // Spares the reference its work.

    // If the pass is known to have rounded differently, a later rounding may magnify that at will.
    const bool changes_precision =
        narrowest_ != DType::kF32 || narrowest_float(*graph_) != narrowest_;
    const bool is_inexact = has_drifted_ || changes_precision;
    const bool is_magnified =
        has_moved_integers_ ||
        (is_inexact && std::any_of(graph_->nodes().begin(), graph_->nodes().end(), rounds));
    const double tolerance = std::max(tolerance_, checks_.pass_tolerance(*graph_));
    std::optional<Departure> found = compare_outputs(is_inexact ? kPiledUp * tolerance : tolerance);
    if (found && !is_magnified) {
      departure_ = std::move(found);
      departure_->pass = pass;
      return;
    }
    const Trace compared = trace_;
    trace_.forget_all_but(graph_->inputs());
    start_pass();
  }

  Checks& checks_;
  std::unique_ptr<Graph> graph_;
  Trace trace_;
  std::unordered_map<const Node*, std::vector<Reading>> readings_;  // Null has the outputs.
  DType narrowest_ = DType::kF32;
  double tolerance_ = 0;
  bool has_drifted_ = false, has_moved_integers_ = false;  // In this pass's rewrites.
  std::optional<Rewrite> rewrite_;
  std::optional<Departure> departure_;
};

// The nodes of these layers, or with `widened` also those that give or take their values.
std::vector<const Node*> nodes_of(const Graph& graph, const std::vector<Layer>& layers,
                                  bool widened) {
  const auto belongs = [&](const Node* node) {
    return node != nullptr &&
           std::find_first_of(layers.begin(), layers.end(), node->origin()->layers.begin(),
                              node->origin()->layers.end()) != layers.end();
  };
  std::vector<Layer> wider = layers;
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) {
    if (!belongs(&node) || node.result().constant()) continue;
    nodes.push_back(&node);
    for (const Value operand : node.operands()) add_layers(wider, operand.producer());
    for (const Use& use : node.result().uses()) add_layers(wider, use.user);
  }
  return widened ? nodes_of(graph, wider, false) : nodes;
}

}  // namespace

std::optional<Departure> check_passes(Checks& checks, const Graph& head, Inputs inputs) {
  std::optional<Departure> departure = PassChecker(checks, head, inputs).run();
  if (!departure) return departure;

  const VerifyReport report = checks.report;  // The trials below do not count.
  Trace trace(checks.reference, head, inputs);
  const auto shows_it = [&](const std::vector<const Node*>& nodes) {
    if (nodes.empty()) return false;
    cut_out(*departure, nodes, trace);
    const std::optional<Departure> again =
        PassChecker(checks, *departure->model.graph, views_of(departure->inputs)).run();
    return again && again->pass == departure->pass;
  };
  if (!shows_it(nodes_of(head, departure->layers, false)) &&
      !shows_it(nodes_of(head, departure->layers, true))) {
    departure->model = Model::of(extract(head, head.inputs(), head.outputs()));
    departure->inputs = trace.tensors(head.inputs());
    departure->outputs = trace.tensors(head.outputs());
  }
  checks.report = report;
  return departure;
}

}  // namespace twite::explain

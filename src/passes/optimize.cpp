// The order of the passes.
#include <algorithm>

#include "passes/registry.h"
#include "passes/rules.h"
#include "twite/passes.h"

namespace twite {
namespace {

using passes::Rules;

constexpr int kMaxLayoutRounds = 4;

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

struct BuiltIn {
  std::vector<std::string> names;  // Of all the rules below.
  Rules arithmetic = named(passes::arithmetic_rules());
  Rules activations = named(passes::activation_rules());
  Rules movement = named(passes::movement_rules());
  Rules sinking = named(passes::sinking_rules());
  Rules fusion = named(passes::fusion_rules());
  Rules attention = named(passes::attention_rules());
  Rules normalization = named(passes::normalization_rules());
  Rules windows = named(passes::window_rules());
  Rules quantization = named(passes::quantization_rules());
  Rules convolutions = named(passes::convolution_rules());
  Rules tables = named(passes::table_rules());

  Rules named(Rules rules) {
    for (const Rule& rule : rules) {
      if (!contains(names, rule.name)) names.push_back(rule.name);
    }
    return rules;
  }
};

const BuiltIn& built_in() {
  static const BuiltIn rules;
  return rules;
}

struct Context {
  Graph& graph;
  const OptimizeOptions& options;
  const BuiltIn& rules = built_in();

  int64_t apply(std::initializer_list<const Rules*> sets) const {
    Rules enabled;
    for (const Rules* set : sets) {
      for (const Rule& rule : *set) {
        if (!contains(options.disabled_rules, rule.name)) enabled.push_back(rule);
      }
    }
    return apply_rules(graph, enabled, {options.on_rewrite, options.on_decline});
  }

  void remove_dead() const { graph.erase_unused(); }
  void widen_floats() const { passes::widen_floats(graph); }
  void remove_common() const { passes::remove_common(graph); }
  void simplify() const {
    apply({&rules.movement, &rules.activations, &rules.arithmetic, &rules.attention});
  }
  void layout() const {
    passes::remove_common(graph);
    for (int round = 0; round < kMaxLayoutRounds && passes::move_transposes(graph); ++round) {
      apply({&rules.movement});
      passes::remove_common(graph);
    }
    apply({&rules.movement, &rules.sinking});
  }
  void fuse() const {
    apply({&rules.movement, &rules.activations, &rules.arithmetic, &rules.fusion,
           &rules.normalization, &rules.windows, &rules.quantization, &rules.sinking});
  }
  void stride_early() const { passes::stride_early(graph); }
  void reshape_convolutions() const {
    if (apply({&rules.convolutions}) > 0) apply({&rules.movement, &rules.sinking});
  }
  void tabulate() const { apply({&rules.tables}); }
  void fold_constants() const { passes::fold_constants(graph); }
};

struct Pass {
  std::string_view name;
  void (Context::*run)() const;
};

// Constants are known all along. Cutting off their producers comes last, since rules make more.
constexpr Pass kPasses[] = {
    {"remove-dead", &Context::remove_dead},
    {"widen-floats", &Context::widen_floats},
    {"remove-common", &Context::remove_common},
    {"simplify", &Context::simplify},
    {"layout", &Context::layout},
    {"fuse", &Context::fuse},
    {"stride-early", &Context::stride_early},
    {"reshape-convolutions", &Context::reshape_convolutions},
    {"tabulate", &Context::tabulate},
    {"fold-constants", &Context::fold_constants},
};

void check_names(const OptimizeOptions& options) {
  for (const std::string& name : options.disabled_rules) {
    require(name == "all" || contains(pass_names(), name) || contains(rule_names(), name),
            "there is no pass or rule named {}", in_quotes(name));
  }
}

}  // namespace

void optimize(Graph& graph, const OptimizeOptions& options) {
  check_names(options);
  if (contains(options.disabled_rules, "all")) return;
  const Context context{graph, options};
  const auto run = [&](std::string_view name, const std::function<void()>& pass) {
    if (contains(options.disabled_rules, name)) return;
    pass();
    if (options.after_pass) options.after_pass(name, graph);
  };
  for (const RegisteredPass& pass : registered_passes()) {
    run(pass.name, [&] { pass.run_checked(graph); });
  }
  for (const Pass& pass : kPasses) run(pass.name, [&] { (context.*pass.run)(); });
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (RegisteredPass& pass : registered_passes()) names.push_back(std::move(pass.name));
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

std::vector<std::string> rule_names() { return built_in().names; }

}  // namespace twite

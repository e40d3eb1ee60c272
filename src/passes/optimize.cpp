// The order of the passes.
#include <algorithm>

#include "passes/rules.h"
#include "twite/passes.h"

namespace twite {
namespace {

using passes::Rules;

constexpr int kMaxLayoutRounds = 4;

struct BuiltIn {
  Rules arithmetic = passes::arithmetic_rules();
  Rules activations = passes::activation_rules();
  Rules movement = passes::movement_rules();
  Rules sinking = passes::sinking_rules();
  Rules fusion = passes::fusion_rules();
  Rules quantization = passes::quantization_rules();
  Rules tables = passes::table_rules();
};

const BuiltIn& built_in() {
  static const BuiltIn rules;
  return rules;
}

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

struct Context {
  Graph& graph;
  const OptimizeOptions& options;
  const BuiltIn& rules = built_in();

  void apply(std::initializer_list<const Rules*> sets) const {
    Rules enabled;
    for (const Rules* set : sets) {
      for (const Rule& rule : *set) {
        if (!contains(options.disabled, rule.name)) enabled.push_back(rule);
      }
    }
    apply_rules(graph, enabled, {options.on_rewrite, options.on_decline});
  }

  void remove_dead() const { graph.erase_unused(); }
  void remove_common() const { passes::remove_common(graph); }
  void simplify() const {
    apply({&options.rules, &rules.movement, &rules.activations, &rules.arithmetic});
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
    apply({&options.rules, &rules.movement, &rules.activations, &rules.arithmetic, &rules.fusion,
           &rules.quantization, &rules.sinking});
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
    {"remove-common", &Context::remove_common},
    {"simplify", &Context::simplify},
    {"layout", &Context::layout},
    {"fuse", &Context::fuse},
    {"tabulate", &Context::tabulate},
    {"fold-constants", &Context::fold_constants},
};

void check_names(const OptimizeOptions& options) {
  for (const std::string& name : options.disabled) {
    const bool is_own = std::any_of(options.rules.begin(), options.rules.end(),
                                    [&](const Rule& rule) { return rule.name == name; });
    require(name == "all" || is_own || contains(pass_names(), name) || contains(rule_names(), name),
            "there is no pass or rule named {}", in_quotes(name));
  }
}

}  // namespace

void optimize(Graph& graph, const OptimizeOptions& options) {
  check_names(options);
  if (contains(options.disabled, "all")) return;
  const Context context{graph, options};
  for (const Pass& pass : kPasses) {
    if (contains(options.disabled, pass.name)) continue;
    (context.*pass.run)();
    if (options.after_pass) options.after_pass(pass.name, graph);
  }
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

std::vector<std::string> rule_names() {
  const BuiltIn& all = built_in();
  std::vector<std::string> names;
  for (const Rules* set : {&all.arithmetic, &all.activations, &all.movement, &all.sinking,
                           &all.fusion, &all.quantization, &all.tables}) {
    for (const Rule& rule : *set) {
      if (!contains(names, rule.name)) names.push_back(rule.name);
    }
  }
  return names;
}

}  // namespace twite

// The order of the passes.
#include <algorithm>
#include <mutex>

#include "passes/registry.h"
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
  Rules attention = passes::attention_rules();
  Rules normalization = passes::normalization_rules();
  Rules windows = passes::window_rules();
  Rules quantization = passes::quantization_rules();
  Rules convolutions = passes::convolution_rules();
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

  int64_t apply(std::initializer_list<const Rules*> sets) const {
    Rules enabled;
    for (const Rules* set : sets) {
      for (const Rule& rule : *set) {
        if (!contains(options.disabled, rule.name)) enabled.push_back(rule);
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

struct RegisteredPass {
  std::string name;
  std::function<void(Graph&)> run;
};

class Registry {
 public:
  static Registry& instance() {
    static Registry registry;
    return registry;
  }

  void add(RegisteredPass pass) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(passes_, [&](const RegisteredPass& old) { return old.name == pass.name; });
    passes_.push_back(std::move(pass));
  }

  std::vector<RegisteredPass> passes() {
    const std::scoped_lock lock(mutex_);
    return passes_;
  }

 private:
  std::mutex mutex_;
  std::vector<RegisteredPass> passes_;
};

std::vector<Type> boundary_of(const Graph& graph) {
  std::vector<Type> types;
  for (const Value input : graph.inputs()) types.push_back(input.type());
  for (const Value output : graph.outputs()) types.push_back(output.type());
  return types;
}

// Kernels trust the graph, so a pass from outside is checked.
void run_checked(const RegisteredPass& pass, Graph& graph) {
  try {
    const std::vector<Type> boundary = boundary_of(graph);
    pass.run(graph);
    verify(graph);
    require(boundary_of(graph) == boundary, "it changed the graph's inputs or outputs");
  } catch (const Error&) {
    rethrow_within(formatted("pass {}", in_quotes(pass.name)));
  }
}

void check_names(const OptimizeOptions& options) {
  for (const std::string& name : options.disabled) {
    require(name == "all" || contains(pass_names(), name) || contains(rule_names(), name),
            "there is no pass or rule named {}", in_quotes(name));
  }
}

}  // namespace

void optimize(Graph& graph, const OptimizeOptions& options) {
  check_names(options);
  if (contains(options.disabled, "all")) return;
  const Context context{graph, options};
  const auto run = [&](std::string_view name, const std::function<void()>& pass) {
    if (contains(options.disabled, name)) return;
    pass();
    if (options.after_pass) options.after_pass(name, graph);
  };
  for (const RegisteredPass& pass : Registry::instance().passes()) {
    run(pass.name, [&] { run_checked(pass, graph); });
  }
  for (const Pass& pass : kPasses) run(pass.name, [&] { (context.*pass.run)(); });
}

void register_pass(std::string name, std::function<void(Graph&)> pass) {
  Registry::instance().add({std::move(name), std::move(pass)});
}

bool has_registered_passes() { return !Registry::instance().passes().empty(); }

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (RegisteredPass& pass : Registry::instance().passes()) names.push_back(std::move(pass.name));
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

std::vector<std::string> rule_names() {
  const BuiltIn& all = built_in();
  std::vector<std::string> names;
  for (const Rules* set :
       {&all.arithmetic, &all.activations, &all.movement, &all.sinking, &all.fusion, &all.attention,
        &all.normalization, &all.windows, &all.quantization, &all.convolutions, &all.tables}) {
    for (const Rule& rule : *set) {
      if (!contains(names, rule.name)) names.push_back(rule.name);
    }
  }
  return names;
}

}  // namespace twite

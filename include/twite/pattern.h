// Patterns over the values of a graph. twite/algebra.h spells the common ones as arithmetic.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite {

class Match;

// Stands for a value. Copies are the same pattern, and match the same value wherever they appear.
class Pattern {
 public:
  using Test = std::function<bool(Value)>;
  using NodeTest = std::function<bool(const Node&)>;

  Pattern();  // Any value.

  // A plain constant with one element: `number`, or within 1e-6 of one that f32 cannot hold.
  Pattern(double number);

  static Pattern constant();

  // The only result, not a constant, of a static node whose first operands match `operands`.
  // Where `commutes` holds, two operands match either way round.
  static Pattern node(NodeTest test, std::vector<Pattern> operands = {}, NodeTest commutes = {});

  Pattern where(Test test) const;

  // Of a node(): other nodes may use it too, since replacing the match does not repeat its work.
  Pattern shared() const;

  friend Pattern operator|(const Pattern& a, const Pattern& b);

  // Offers each way in which `value` matches to `accept`, until that returns true.
  bool match(Value value, const std::function<bool(Match&)>& accept) const;

 private:
  friend class Match;
  struct Term;
  struct Goal;

  explicit Pattern(Term term);
  static bool solve(const Goal* goal, Match& match, const std::function<bool(Match&)>& accept);

  std::shared_ptr<const Term> term_;
};

// The values that a pattern and its parts stand for.
class Match {
 public:
  Value operator[](const Pattern& part) const;  // Null for an alternative that was not taken.

  Value root() const { return bindings_.front().value; }
  Node& node() const { return *root().producer(); }

  // The operator that makes the root, or a part that op<T>() matched.
  template <class T>
  const T& op() const {
    return *node().as<T>();
  }
  template <class T>
  const T& op(const Pattern& part) const {
    return *(*this)[part].producer()->as<T>();
  }

  std::vector<Node*> nodes() const;

  // Whether something outside the match uses an inner node that is not shared().
  bool leaks() const;

  // For a rule to return when it leaves the match alone.
  Value decline(std::string why) {
    reason_ = std::move(why);
    return {};
  }
  std::string take_reason() { return std::exchange(reason_, {}); }

 private:
  friend class Pattern;

  struct Binding {
    const Pattern::Term* term;
    Value value;
  };

  Match() = default;
  Value find(const Pattern::Term* term) const;

  std::vector<Binding> bindings_;
  std::string reason_;
};

// A node of operator T whose attributes pass `test`.
template <class T, class Test, class... Operands>
Pattern op_if(Test test, const Operands&... operands) {
  Pattern::NodeTest commutes;
  if constexpr (requires { &T::commutes; }) {
    commutes = [](const Node& node) { return node.as<T>()->commutes(); };
  }
  return Pattern::node([test](const Node& node) { return node.as<T>() && test(*node.as<T>()); },
                       {operands...}, std::move(commutes));
}

template <class T, class... Operands>
Pattern op(const Operands&... operands) {
  return op_if<T>([](const T&) { return true; }, operands...);
}

// The number in a plain constant with one element.
std::optional<double> scalar_of(Value value);

// Whether `value` is `number` as a model would write it, by the rule of Pattern(double).
bool is_written_as(double value, double number);

}  // namespace twite
#pragma GCC visibility pop

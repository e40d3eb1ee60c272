// Operators by name, with their settings as plain values: what other languages bind.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "twite/operator.h"

#pragma GCC visibility push(default)
namespace twite {

// Nothing stands for a setting that is left open. One number serves where a list is wanted, and an
// integer where a real is.
using Setting = std::variant<std::monostate, bool, int64_t, double, std::string,
                             std::vector<int64_t>, std::vector<double>, Element>;
using Settings = std::map<std::string, Setting, std::less<>>;

class CatalogueCall;

struct NamedOperator {
  struct Operand {
    std::string_view name;
    bool is_optional = false;
    bool is_weights = false;  // It is best given as a constant, which is packed once.
    bool is_list = false;     // It stands for all the operands from here on.
  };

  struct Parameter {
    enum class Kind : uint8_t { kFlag, kInteger, kReal, kChoice, kIntegers, kReals, kElement };

    std::string_view name;
    Kind kind;
    std::optional<Setting> usual;           // Without it, the setting must be given.
    std::vector<std::string_view> choices;  // For kChoice.
  };

  // Throws if a setting is unknown, missing or of the wrong kind.
  Computation with(const Settings& settings = {}) const;

  std::string_view name;
  std::string_view summary;
  std::vector<Operand> operands;
  std::vector<Parameter> parameters;
  std::function<std::vector<Value>(const CatalogueCall&)> build;
  bool gives_list = false;  // The number of results varies, and may be one.
};

std::span<const NamedOperator> named_operators();  // Sorted by name.
const NamedOperator& named_operator(std::string_view name);

}  // namespace twite
#pragma GCC visibility pop

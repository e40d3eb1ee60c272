// What the families of the catalogue are written with.
#pragma once

#include "twite/catalogue.h"

namespace twite {

// The operands and the checked settings of one use of a named operator.
class CatalogueCall {
 public:
  CatalogueCall(const NamedOperator& entry, const Settings& settings, Graph& graph, Values operands)
      : entry_(entry), settings_(settings), graph_(graph), operands_(operands) {}

  Graph& graph() const { return graph_; }
  Values operands() const { return operands_; }
  Value operator[](size_t index) const {  // Null if it is absent.
    return index < operands_.size() ? operands_[index] : Value();
  }

  bool has(std::string_view name) const { return setting(name).index() != 0; }
  bool flag(std::string_view name) const { return get<bool>(name); }
  int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  float real(std::string_view name) const;  // Refuses NaN, which only a fill may be.
  double precise(std::string_view name) const { return get<double>(name); }
  const std::vector<int64_t>& integers(std::string_view name) const {
    return get<std::vector<int64_t>>(name);
  }
  const std::vector<double>& reals(std::string_view name) const {
    return get<std::vector<double>>(name);
  }
  Dims dims(std::string_view name) const { return Dims(integers(name)); }
  Dims dims(std::string_view name, int count) const;  // One number stands for all of them.
  std::optional<Element> element(std::string_view name) const;

  // Its position among the choices.
  template <class Enum>
  Enum choice(std::string_view name) const {
    return static_cast<Enum>(position(name));
  }

 private:
  const Setting& setting(std::string_view name) const;
  size_t position(std::string_view name) const;

  template <class T>
  const T& get(std::string_view name) const {
    const T* value = std::get_if<T>(&setting(name));
    require(value != nullptr, "{} must be given", name);
    return *value;
  }

  const NamedOperator& entry_;
  const Settings& settings_;
  Graph& graph_;
  Values operands_;
};

namespace catalogue {

using Call = const CatalogueCall&;
using Parameter = NamedOperator::Parameter;

// The second argument is the default; kOpen leaves it open, and without one it must be given.
inline const Setting kOpen;
Parameter flag(std::string_view name, bool usual = false);
Parameter integer(std::string_view name, std::optional<Setting> usual = {});
Parameter real(std::string_view name, std::optional<Setting> usual = {});
Parameter integers(std::string_view name, std::optional<Setting> usual = {});
Parameter reals(std::string_view name, std::optional<Setting> usual = {});
Parameter element(std::string_view name, std::optional<Setting> usual = {});
Parameter choice(std::string_view name, std::vector<std::string_view> choices);  // The first.

// A builder of one result or of several.
struct Builder {
  template <class Build>
  Builder(Build build) : function([build](Call call) { return std::vector<Value>{build(call)}; }) {}

  std::function<std::vector<Value>(Call)> function;
};

class Catalogue {
 public:
  // `operands` are names between spaces, which last as long as the program. A name ends in ? if
  // it is optional and in * if it is a list, and starts with # if it is weights.
  NamedOperator& add(std::string_view name, std::string_view summary, std::string_view operands,
                     std::vector<Parameter> parameters, Builder builder);

  std::vector<NamedOperator> entries;
};

// The families.
void add_arithmetic(Catalogue& catalogue);
void add_pictures(Catalogue& catalogue);
void add_conversions(Catalogue& catalogue);
void add_convolution(Catalogue& catalogue);
void add_detection(Catalogue& catalogue);
void add_matrix(Catalogue& catalogue);
void add_movement(Catalogue& catalogue);
void add_multiplication(Catalogue& catalogue);
void add_normalization(Catalogue& catalogue);
void add_pooling(Catalogue& catalogue);
void add_recurrent(Catalogue& catalogue);
void add_reductions(Catalogue& catalogue);
void add_signals(Catalogue& catalogue);

}  // namespace catalogue
}  // namespace twite

// A model's inputs from a list or a dict.
#pragma once

#include "arrays.h"
#include "objects.h"

namespace twite::python {

// The arrays of one call, in the model's order.
class Feed {
 public:
  Feed(const std::vector<TensorInfo>& infos, nb::handle inputs) {
    const bool by_name = nb::isinstance<nb::dict>(inputs);
    if (!by_name && !nb::isinstance<nb::list>(inputs) && !nb::isinstance<nb::tuple>(inputs)) {
      fail("the inputs must be a list or a dict, not {}", nb::inst_name(inputs).c_str());
    }
    const size_t count = infos.size();
    const nb::object arrays =
        by_name ? in_order(infos, nb::borrow<nb::dict>(inputs)) : nb::borrow(inputs);
    if (nb::len(inputs) != count) {
      fail("the model takes {} input{} ({}), but got {}", count, count == 1 ? "" : "s",
           names_of(infos), nb::len(inputs));
    }
    owners_.resize(count);
    views_.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      const std::string& name = infos[i].name;
      const nb::object array = arrays[i];
      try {
        views_.push_back(view_of(array, owners_[i]));
      } catch (const Error&) {
        rethrow_within("input " + in_quotes(name));
      }
    }
  }

  std::span<const ConstView> views() const { return views_; }

 private:
  static nb::object in_order(const std::vector<TensorInfo>& infos, const nb::dict& inputs) {
    std::vector<nb::handle> arrays(infos.size());
    for (const auto& [key, array] : inputs) {
      const std::string name = from_str(key);
      const std::optional<size_t> index = find_tensor(infos, name);
      if (!index)
        fail("there is no input {}; the model takes {}", in_quotes(name), names_of(infos));
      if (arrays[*index]) fail("input {} is given twice", in_quotes(infos[*index].name));
      arrays[*index] = array;
    }
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!arrays[i]) fail("input {} is missing", in_quotes(infos[i].name));
    }
    return to_tuple(arrays);
  }

  std::vector<nb::object> owners_;
  std::vector<ConstView> views_;
};

}  // namespace twite::python

#include <algorithm>

#include "library/catalogue/entry.h"

namespace twite {

std::span<const NamedOperator> named_operators() {
  static const std::vector<NamedOperator> kEntries = [] {
    using namespace catalogue;
    Catalogue all;
    add_arithmetic(all);
    add_conversions(all);
    add_convolution(all);
    add_detection(all);
    add_matrix(all);
    add_movement(all);
    add_multiplication(all);
    add_normalization(all);
    add_pooling(all);
    add_recurrent(all);
    add_reductions(all);
    add_signals(all);
    add_pictures(all);
    std::sort(all.entries.begin(), all.entries.end(),
              [](const NamedOperator& a, const NamedOperator& b) { return a.name < b.name; });
    return std::move(all.entries);
  }();
  return kEntries;
}

const NamedOperator& named_operator(std::string_view name) {
  for (const NamedOperator& entry : named_operators()) {
    if (entry.name == name) return entry;
  }
  fail("there is no operator named {}", in_quotes(name));
}

}  // namespace twite

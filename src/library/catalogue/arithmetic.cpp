// Functions of two broadcast operands.
#include "library/catalogue/entry.h"
#include "twite/ops/binary.h"

namespace twite::catalogue {

void add_arithmetic(Catalogue& catalogue) {
  using enum ops::Binary::Function;
  const auto add = [&](std::string_view name, std::string_view summary,
                       ops::Binary::Function function) {
    catalogue.add(name, summary, "a b", {element("dtype", kOpen)}, [function](Call call) {
      return emit(ops::Binary{function, {}, call.element("dtype")}, {call[0], call[1]});
    });
  };
  add("add", "a + b.", kAdd);
  add("sub", "a - b.", kSub);
}

}  // namespace twite::catalogue

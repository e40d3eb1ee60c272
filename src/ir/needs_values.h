// How an expansion says that it must wait for data.
#pragma once

#include <vector>

#include "twite/error.h"
#include "twite/value.h"

namespace twite {

// Thrown by known(), and caught by the graph that is expanding a composite.
class NeedsValues : public Error {
 public:
  explicit NeedsValues(std::vector<Value> values)
      : Error("a value that must be constant is not"), values_(std::move(values)) {}

  // Which of the composite's operands would, as constants, make the values constant.
  std::vector<int> operands_behind(Values operands) const;

 private:
  std::vector<Value> values_;
};

}  // namespace twite

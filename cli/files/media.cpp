#include "files/media.h"

#include <cmath>

namespace twite::cli {

Tensor nearest_tensor(const Type& type, std::vector<double> reals) {
  const DType dtype = type.dtype();
  require((is_float(dtype) || is_integer(dtype)) && !type.element.per_axis(),
          "an input of {} must come from a .npy file", type.element);
  if (is_integer(dtype)) {
    const auto low = static_cast<double>(lowest(dtype));
    const auto high = static_cast<double>(highest(dtype));
    for (double& value : reals) {
      const double stored =
          std::nearbyint(value / type.element.scale()) + type.element.zero_point();
      value = std::clamp(stored, low, high);
    }
  }
  return Tensor::from_reals(type, reals);
}

}  // namespace twite::cli

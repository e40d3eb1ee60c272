#include "files/media.h"

namespace twite::cli {

Tensor nearest_tensor(const Type& type, std::vector<double> reals) {
  const DType dtype = type.dtype();
  require((is_float(dtype) || is_integer(dtype)) && !type.element.per_axis(),
          "an input of {} must come from a .npy file", type.element);
  return Tensor::nearest_to(type, std::move(reals));
}

}  // namespace twite::cli

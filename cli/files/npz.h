// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <string>
#include <vector>

#include "twite/model.h"
#include "zip.h"

namespace twite::cli {

class Npz {
 public:
  explicit Npz(const std::string& path) : files_(zip::Archive(path).unpack()) {}

  // The array with that input's name or alias, or that numpy.savez numbered for its position, or
  // the only one. Others, such as labels, are passed over.
  Tensor array_for(const std::vector<TensorInfo>& inputs, size_t index) const;

 private:
  zip::Files files_;
};

}  // namespace twite::cli

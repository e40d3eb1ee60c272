// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <string>
#include <vector>

#include "twite/model.h"

namespace twite::cli {

// An array for each input: the one with its name or alias, or that numpy.savez numbered for its
// position, or the only one. Others, such as labels, are passed over.
std::vector<Tensor> read_npz(const std::string& path, const std::vector<TensorInfo>& inputs);

}  // namespace twite::cli

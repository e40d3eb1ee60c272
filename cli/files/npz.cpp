#include "files/npz.h"

#include "files/npy.h"

namespace twite::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";

const std::string& file_for(const zip::Files& files, const std::vector<TensorInfo>& inputs,
                            size_t index) {
  const TensorInfo& input = inputs[index];
  if (files.size() == 1 && inputs.size() == 1) return files.begin()->second;
  std::vector<std::string> keys = {input.name, input.alias};
  if (files.size() == inputs.size()) keys.push_back(formatted("arr_{}", index));
  for (const std::string& key : keys) {
    const auto found = files.find(formatted("{}{}", key, kSuffix));
    if (found != files.end()) return found->second;
  }
  fail("no array has that name; there are {}", comma_separated(files, [](const auto& file) {
         return in_quotes(file.first.substr(0, file.first.rfind(kSuffix)));
       }));
}

}  // namespace

Tensor Npz::array_for(const std::vector<TensorInfo>& inputs, size_t index) const try {
  return decode_npy(file_for(files_, inputs, index));
} catch (const Error&) {
  rethrow_within("input " + in_quotes(inputs[index].name));
}

}  // namespace twite::cli

#include "files/npz.h"

#include "files/npy.h"
#include "zip.h"

namespace twite::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";

const std::string& array_for(const zip::Files& files, const std::vector<TensorInfo>& inputs,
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

std::vector<Tensor> read_npz(const std::string& path, const std::vector<TensorInfo>& inputs) {
  const zip::Files files = zip::Archive(path).unpack();
  std::vector<Tensor> arrays;
  for (size_t i = 0; i < inputs.size(); ++i) {
    try {
      arrays.push_back(decode_npy(array_for(files, inputs, i)));
    } catch (const Error&) {
      rethrow_within("input " + in_quotes(inputs[i].name));
    }
  }
  return arrays;
}

}  // namespace twite::cli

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
  std::string names;
  for (const auto& [name, contents] : files) {
    names += (names.empty() ? "" : ", ") + in_quotes(name.substr(0, name.rfind(kSuffix)));
  }
  fail("no array has that name; there are {}", names.empty() ? "none" : names);
}

}  // namespace

std::vector<Tensor> read_npz(const std::string& path, const std::vector<TensorInfo>& inputs) {
  const zip::Files files = zip::unpack(path);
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

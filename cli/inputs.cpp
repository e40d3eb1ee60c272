#include "inputs.h"

#include <cctype>
#include <cmath>
#include <filesystem>
#include <optional>

#include "files/file.h"
#include "files/media.h"
#include "files/npy.h"
#include "files/npz.h"
#include "sources.h"
#include "terminal.h"
#include "twite/verify.h"

namespace twite::cli {
namespace {

using Paths = std::vector<std::optional<std::string>>;

// The input and the file in NAME=FILE. Either may contain the sign itself.
std::optional<std::pair<size_t, std::string>> split_named(const std::vector<TensorInfo>& inputs,
                                                          const std::string& argument) {
  for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
    const std::optional<size_t> input = find_tensor(inputs, argument.substr(0, at));
    if (input) return std::pair(*input, argument.substr(at + 1));
  }
  return std::nullopt;
}

// Named files go to their inputs, and the others to the remaining inputs in order.
Paths assign_paths(const std::vector<TensorInfo>& inputs,
                   const std::vector<std::string>& arguments) {
  Paths paths(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const auto named = split_named(inputs, argument)) {
      require(!paths[named->first], "input {} is given twice",
              in_quotes(inputs[named->first].name));
      paths[named->first] = named->second;
      continue;
    }
    const size_t equals = argument.find('=');
    std::error_code ignored;
    require(equals == std::string::npos || std::filesystem::exists(argument, ignored),
            "there is no input {}; the model takes {}", in_quotes(argument.substr(0, equals)),
            names_of(inputs));
    unnamed.push_back(argument);
  }
  for (const std::string& argument : unnamed) {
    const auto vacant = std::find(paths.begin(), paths.end(), std::nullopt);
    require(vacant != paths.end(), "{} is one input too many; the model takes {}", argument,
            names_of(inputs));
    *vacant = argument;
  }
  return paths;
}

Tensor decode_raw(std::string_view bytes, const TensorInfo& input) {
  const Type type = assumed_type(input);
  require(
      bytes.size() == type.bytes(),
      "{} bytes, but {}{} takes {}; it was read as raw bytes, since it is not named .npy, .npz, "
      ".wav, .jpg, .png, .bmp, .gif, .ppm or .pgm",
      bytes.size(), type.dtype(), type.shape, type.bytes());
  return Tensor::copy_of({type, bytes.data()});
}

Tensor read_given(const std::string& path, const std::vector<TensorInfo>& inputs, size_t index,
                  const PictureOptions& picture) {
  if (kind_of(path) != FileKind::kArchive) return read_input(path, inputs[index], picture);
  try {
    return Npz(path).array_for(inputs, index);
  } catch (const Error&) {
    rethrow_within(path);
  }
}

}  // namespace

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

FileKind kind_of(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".npy") return FileKind::kArray;
  if (extension == ".npz") return FileKind::kArchive;
  if (extension == ".wav") return FileKind::kSound;
  for (const char* picture : {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".ppm", ".pgm"}) {
    if (extension == picture) return FileKind::kPicture;
  }
  return FileKind::kRaw;
}

Tensor read_input(const std::string& path, const TensorInfo& input, const PictureOptions& picture) {
  const std::string bytes = read_file(path);
  try {
    switch (kind_of(path)) {
      case FileKind::kArray:
        return decode_npy(bytes);
      case FileKind::kSound:
        return decode_sound(bytes, input);
      case FileKind::kPicture:
        return decode_picture(bytes, input, picture);
      default:
        return decode_raw(bytes, input);
    }
  } catch (const Error&) {
    rethrow_within(formatted("{}, for input {}", path, in_quotes(input.name)));
  }
}

Feed::Feed(const std::vector<TensorInfo>& inputs, const Options& options, Missing missing) {
  const Paths paths = assign_paths(inputs, options.inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(paths[i] || missing == Missing::kSeed, "input {} is missing: give a file of {}",
            in_quotes(inputs[i].name), inputs[i].type);
    if (paths[i]) paths_.push_back(*paths[i]);
    tensors_.push_back(paths[i] ? read_given(*paths[i], inputs, i, options.picture)
                                : seeded_tensor(assumed_type(inputs[i]), i));
    views_.push_back(tensors_.back());
  }
  protect(paths_, options);
}

bool has_default_shape(const TensorInfo& input) {
  return input.type.ranked && !input.default_shape.contains(kUnknownDim);
}

Type assumed_type(const TensorInfo& input) {
  Type type = input.example_type();
  if (!has_default_shape(input)) {
    note(formatted("input {} is taken to be {}; --shape sets it", in_quotes(input.name),
                   type.shape));
  }
  return type;
}

}  // namespace twite::cli

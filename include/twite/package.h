// nnpackages that are not folders, such as archives. load_model() reads a folder.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "twite/model.h"

#pragma GCC visibility push(default)
namespace twite {

inline constexpr std::string_view kPackageManifest = "metadata/MANIFEST";

struct PackageFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;  // Keeps the bytes alive. Without one they are copied.
};

// Gives the file at a path below the package's root, or nothing if there is none. Paths have `/`
// between their parts, and no part is `.` or `..`.
using PackageReader = std::function<std::optional<PackageFile>(const std::string& path)>;

// Reads the package's models and connects them into one. `name` is for messages.
Model load_package(const std::string& name, const PackageReader& read,
                   const LoadOptions& options = {});

}  // namespace twite
#pragma GCC visibility pop

#include "formats/nnpackage/export.h"

#include <algorithm>

#include "formats/nnpackage/files.h"
#include "formats/nnpackage/manifest.h"
#include "twite/files.h"

namespace twite::nnpackage {
namespace {

constexpr std::string_view kManifest = R"({
  "major-version": "1",
  "minor-version": "2",
  "patch-version": "0",
  "models": ["{}"],
  "model-types": ["circle"]
}
)";

// The models of an earlier package that connects them. They must last as long as its manifest.
std::vector<std::string> connected_models(const std::string& folder) {
  try {
    const SharedBytes file = Files(folder_reader(folder)).open("metadata/MANIFEST");
    Manifest earlier = parse_manifest(file.bytes);
    if (!earlier.outputs.empty()) return std::move(earlier.models);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): there is no package to keep whole.
  }
  return {};
}

}  // namespace

size_t save(const std::string& folder, std::string_view circle) {
  const std::vector<std::string> taken = connected_models(folder);
  std::string name = "model.circle";
  for (int i = 2; std::count(taken.begin(), taken.end(), name) > 0; ++i) {
    name = formatted("model{}.circle", i);
  }
  const std::string manifest = formatted(kManifest, name);
  PendingFiles files;
  files.add(folder + "/" + name, circle);
  files.add(folder + "/metadata/MANIFEST", manifest);
  files.commit();
  return circle.size() + manifest.size();
}

}  // namespace twite::nnpackage

#include "formats/nnpackage/export.h"

#include <filesystem>

#include "formats/nnpackage/files.h"
#include "formats/nnpackage/manifest.h"
#include "twite/files.h"
#include "twite/package.h"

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

// The model of an earlier package that is no more than that, so that replacing it is one step.
std::string only_model(const std::string& folder) {
  try {
    const SharedBytes file = Files(folder_reader(folder)).open(std::string(kPackageManifest));
    const Manifest earlier = parse_manifest(file.bytes);
    return earlier.outputs.empty() ? earlier.models.at(0) : "";
  } catch (const Error&) {
    return "";
  }
}

// Any other file of the folder must stay: an earlier package needs it, or it is the user's.
std::string model_name(const std::string& folder) {
  const std::string replaced = only_model(folder);
  std::string name = "model.circle";
  std::error_code unreadable;  // Writing will say why.
  for (int i = 2; name != replaced && std::filesystem::exists(folder + "/" + name, unreadable);
       ++i) {
    name = formatted("model{}.circle", i);
  }
  return name;
}

}  // namespace

size_t save(const std::string& folder, std::string_view circle) {
  const std::string name = model_name(folder);
  const std::string manifest = formatted(kManifest, name);
  PendingFiles files;
  files.add(folder + "/" + name, circle);
  files.add(formatted("{}/{}", folder, kPackageManifest), manifest);
  files.commit();
  return circle.size() + manifest.size();
}

}  // namespace twite::nnpackage

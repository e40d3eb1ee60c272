// An nnpackage's manifest. Every model that it names is the same small one.
#include "twite/package.h"

#include "fuzz/fuzz.h"
#include "twite/convert.h"
#include "twite/ops.h"

void twite::fuzz::try_input(std::span<const std::byte> bytes) {
  static const std::string member = [] {
    const auto graph = std::make_shared<Graph>();
    const Value a = graph->add_input({DType::kF32, {2}}), b = graph->add_input({DType::kF32, {2}});
    graph->add_output(a + b);
    graph->add_output(a * b);
    return serialize_model(Model::of(graph), FileFormat::kCircle);
  }();
  load_package("the package", [&](const std::string& path) {
    return PackageFile{path == kPackageManifest ? bytes : std::as_bytes(std::span(member))};
  });
}

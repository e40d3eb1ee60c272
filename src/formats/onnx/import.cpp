#include "formats/onnx/import.h"

#include "formats/onnx/scope.h"
#include "formats/onnx/tensors.h"

namespace twite::onnx {
namespace {

// An input or output of a type that Twite lacks blocks the model, as an operator would.
TensorInfo describe(const proto::ValueInfo& value, const std::string& role, Model& model) {
  TensorInfo info{std::string(value.name), Type::unknown()};
  const Layer layer{info.name, role};
  try {
    if (role == "input" || !value.is_tensor || value.data_type != 0) info.type = to_type(value);
  } catch (const Unsupported& error) {
    model.blockers.push_back({layer, error.what()});
  } catch (const Error&) {
    rethrow_within(to_string(layer));
  }
  info.default_shape = info.type.shape;
  return info;
}

}  // namespace

bool recognizes(std::span<const std::byte> file) {
  // Protobuf writes fields in order, so a model starts with its small, positive IR version. The
  // next field is the producer, the domain, the model's version, its description or the graph.
  constexpr std::string_view kSecondTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  const auto at = [&](size_t i) { return static_cast<signed char>(file[i]); };
  return !file.empty() && at(0) == 0x08 && (file.size() < 2 || at(1) > 0) &&
         (file.size() < 3 || kSecondTags.find(at(2)) != std::string_view::npos);
}

Model import(const Source& source, const LoadOptions& options) {
  const proto::Model file = proto::parse(source.file.bytes);
  Importer importer("onnx", options);
  Scope::Context context{importer, Tensors(source), Functions(file.functions)};
  Scope scope(context, file);
  for (const proto::ValueInfo& input : file.graph.inputs) {
    scope.define(input.name, importer.add_input(describe(input, "input", importer.model())));
  }
  scope.add_nodes();
  for (const proto::ValueInfo& output : file.graph.outputs) {
    importer.add_output(describe(output, "output", importer.model()), scope.lookup(output.name));
  }
  importer.model().paths = context.tensors.external().paths();
  return std::move(importer).finish();
}

}  // namespace twite::onnx

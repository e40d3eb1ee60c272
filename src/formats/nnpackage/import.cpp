#include "formats/nnpackage/import.h"

#include <map>

#include "formats/call.h"
#include "formats/importer.h"
#include "formats/nnpackage/files.h"
#include "formats/nnpackage/manifest.h"

namespace twite::nnpackage {
namespace {

constexpr std::string_view kFormat = "nnpackage";

Manifest read_manifest(const Files& files) {
  try {
    return parse_manifest(files.open(std::string(kPackageManifest)).bytes);
  } catch (const Error&) {
    rethrow_within(kPackageManifest);
  }
}

// Joins a package's models into one graph.
class Linker {
 public:
  Linker(Files& files, const Manifest& manifest, const LoadOptions& options)
      : files_(files),
        manifest_(manifest),
        resizes_(!options.shapes.empty()),
        importer_(std::string(kFormat), options) {
    for (const std::string& path : manifest.models) {
      members_.push_back({.model = files.load(path, {})});
      merge_findings(importer_.model(), members_.back().model);
    }
  }

  Model link() && {
    for (const Endpoint& input : manifest_.inputs) {
      claim(input);
      fed_[input] = importer_.add_input(named(input, &Model::inputs, importer_.model().inputs));
    }
    for (const auto& [from, to] : manifest_.connections) {
      info(from, &Model::outputs);
      claim(to);
      sources_[to] = from;
    }
    for (Member& member : members_) add_state(member);
    for (size_t index = 0; index < members_.size(); ++index) add_call(index);

    for (const Endpoint& output : manifest_.outputs) {
      TensorInfo described = named(output, &Model::outputs, importer_.model().outputs);
      importer_.add_output(std::move(described), members_[output.model].results[output.index]);
    }
    for (const Member& member : members_) {
      for (const Value next : Values(member.results).subspan(member.model.outputs.size())) {
        importer_.graph().add_output(next);
      }
    }
    return std::move(importer_).finish();
  }

 private:
  using Side = std::vector<TensorInfo> Model::*;

  struct Member {
    Model model;
    std::vector<Value> state;
    std::vector<Value> results;  // Its outputs, then its next state.
    bool visited = false;
  };

  const TensorInfo& info(const Endpoint& endpoint, Side side) const {
    const Model& model = members_[endpoint.model].model;
    require(endpoint.index < (model.*side).size(), "the manifest names {} {}, but {} has {}",
            side == &Model::inputs ? "input" : "output", endpoint, in_quotes(model.name),
            (model.*side).size());
    return (model.*side)[endpoint.index];
  }

  // Models often use the same names. A later one is then known by its endpoint.
  TensorInfo named(const Endpoint& endpoint, Side side, std::span<const TensorInfo> earlier) const {
    TensorInfo result = info(endpoint, side);
    if (find_tensor(earlier, result.name)) result.name = to_string(endpoint);
    return result;
  }

  void claim(const Endpoint& input) {
    info(input, &Model::inputs);
    require(!fed_.contains(input) && !sources_.contains(input), "input {} is connected twice",
            input);
  }

  void add_state(Member& member) {
    for (size_t i = 0; const Tensor& initial : member.model.initial_state) {
      const Value input = member.model.graph->inputs().at(member.model.inputs.size() + i++);
      member.state.push_back(importer_.graph().add_input(input.type()));
      importer_.model().initial_state.push_back(initial);
    }
  }

  Value argument(const Endpoint& input) {
    if (fed_.contains(input)) return fed_[input];
    require(sources_.contains(input), R"(input {} ({}) is in neither "pkg-inputs" nor "{}")", input,
            in_quotes(info(input, &Model::inputs).name), "model-connect");
    const Endpoint source = sources_[input];
    add_call(source.model);
    return members_[source.model].results[source.index];
  }

  // Adds a model, after those that feed it.
  void add_call(size_t index) {
    Member& member = members_[index];
    if (!member.results.empty()) return;
    require(!member.visited, "the models are connected in a cycle through {}",
            in_quotes(member.model.name));
    member.visited = true;

    std::vector<Value> arguments;
    LoadOptions resized;
    for (const TensorInfo& input : member.model.inputs) {
      const Type& type = arguments.emplace_back(argument({index, arguments.size()})).type();
      if (resizes_ && type.is_static() && type.shape != input.type.shape) {
        resized.shapes[input.name] = type.shape;
      }
    }
    Graph& graph = importer_.graph();
    if (!importer_.model().blockers.empty()) {  // It will never run: inputs stand in for results.
      for (const TensorInfo& output : member.model.outputs) {
        member.results.push_back(graph.add_input(output.type));
      }
      return;
    }
    if (!resized.shapes.empty()) member.model = files_.load(manifest_.models[index], resized);
    arguments.insert(arguments.end(), member.state.begin(), member.state.end());
    try {
      require_runnable(member.model);
      member.results = graph.add(call_of(member.model), std::move(arguments));
    } catch (const Error&) {
      rethrow_within(in_quotes(member.model.name));
    }
  }

  Files& files_;
  const Manifest& manifest_;
  bool resizes_;  // Whether given shapes replace the declared ones, in every model that they reach.
  Importer importer_;
  std::vector<Member> members_;
  std::map<Endpoint, Value> fed_;         // The inputs that are the package's.
  std::map<Endpoint, Endpoint> sources_;  // For the others, the output that feeds them.
};

}  // namespace

Model import(const PackageReader& read, const LoadOptions& options) {
  Files files(read);
  const Manifest manifest = read_manifest(files);
  if (!manifest.outputs.empty()) return Linker(files, manifest, options).link();
  Model model = files.load(manifest.models.front(), options);
  model.format = kFormat;
  return model;
}

}  // namespace twite::nnpackage

#include "backends/reference/backend.h"

#include <vector>

namespace twite {
namespace {

template <class Void>
std::vector<BasicView<Void>> views_of(Values values) {
  std::vector<BasicView<Void>> views;
  for (const Value value : values) views.push_back({value.type()});
  return views;
}

// Copies of the views that point at this run's data. The storage is reused from run to run.
template <class Void>
std::span<const BasicView<Void>> bound(const std::vector<BasicView<Void>>& views,
                                       Void* const* data) {
  thread_local std::vector<BasicView<Void>> copies;
  copies = views;
  for (size_t i = 0; i < views.size(); ++i) copies[i].data = data[i];
  return copies;
}

class ReferenceBackend final : public Backend {
 public:
  std::string_view name() const override { return "reference"; }

  std::optional<std::string> validate(const Node& /*node*/) const override { return {}; }

  Step configure(const Node& node, Lowering& /*lowering*/) const override {
    return {
        .kernel = "reference",
        .nodes = {&node},
        .inputs = node.operands(),
        .outputs = node.results(),
        .run =
            [op = node.op(), inputs = views_of<const void>(node.operands()),
             outputs = views_of<void>(node.results())](const KernelArgs& args) {
              op.reference(bound(inputs, args.inputs), bound(outputs, args.outputs));
            },
    };
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace twite

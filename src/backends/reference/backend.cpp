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

// Copies of the views that point at this run's data. Their storage is borrowed from the thread, so
// that it is reused from run to run, and yet a kernel may itself run a session.
template <class Void>
class Bound {
 public:
  Bound(const std::vector<BasicView<Void>>& views, Void* const* data) {
    copies_.swap(spare());
    copies_ = views;
    for (size_t i = 0; i < views.size(); ++i) copies_[i].data = data[i];
  }
  Bound(const Bound&) = delete;
  Bound& operator=(const Bound&) = delete;
  ~Bound() { copies_.swap(spare()); }

  std::span<const BasicView<Void>> views() const { return copies_; }

 private:
  static std::vector<BasicView<Void>>& spare() {
    thread_local std::vector<BasicView<Void>> storage;
    return storage;
  }

  std::vector<BasicView<Void>> copies_;
};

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
              op.reference(Bound(inputs, args.inputs).views(),
                           Bound(outputs, args.outputs).views());
            },
    };
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace twite

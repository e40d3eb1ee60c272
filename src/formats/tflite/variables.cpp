#include "formats/tflite/variables.h"

#include "formats/tflite/subgraph.h"
#include "formats/tflite/tensors.h"

namespace twite::tflite {

Variables::Variables(const File& file) {
  const Constant::Ptr nothing = Constant::of(Tensor(unassigned()));
  for (const schema::SubGraph* subgraph : items(file.model().subgraphs())) {
    for (const schema::Tensor* tensor : items(subgraph->tensors())) {
      if (!file.is_variable(*tensor) || !tensors_.emplace(tensor, all.size()).second) continue;
      const Constant::Ptr contents = initial_contents(file, *subgraph, *tensor);
      all.push_back({contents ? contents : nothing});
    }
    for (const schema::Operator* op : items(subgraph->operators())) {
      if (file.code_of(*op) != Code::VAR_HANDLE) continue;
      if (resources_.emplace(name_of(*op), all.size()).second) all.push_back({nothing});
    }
  }
}

Variables::Name Variables::name_of(const schema::Operator& handle) {
  const auto& options = options_of<schema::VarHandleOptions>(handle);
  return {text(options.container()), text(options.shared_name())};
}

}  // namespace twite::tflite

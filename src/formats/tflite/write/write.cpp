#include "formats/tflite/write/write.h"

#include "formats/static_control.h"
#include "formats/tflite/write/state.h"

namespace twite::tflite {

Exported write(const Model& model, bool circle) {
  writer::Program program(circle);
  writer::Subgraph main(program, "main");
  std::vector<Value> inputs;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const Type& type = model.graph->inputs()[i].type();
    require(type.is_static(), "input {} has no fixed shape", in_quotes(model.inputs[i].name));
    inputs.push_back(main.add_input(type, model.inputs[i].name));
  }
  const std::vector<Value> state = writer::read_state(main, model.initial_state);
  inputs.insert(inputs.end(), state.begin(), state.end());
  const std::vector<Value> results =
      main.graph().append(*with_static_control(*model.graph), inputs);
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    main.add_output(results[i], model.outputs[i].name);
  }
  writer::keep_state(main, model.initial_state, state, Values(results).last(state.size()));
  main.finish();
  return std::move(program).finish(model);
}

}  // namespace twite::tflite

// As much of a graph as can be planned from the types of its inputs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "twite/graph.h"

namespace twite {

// A dynamic operator whose operands are among the head's outputs.
struct DynamicCall {
  Op op;
  std::string label;
  size_t first_operand;
  size_t num_operands;
  std::shared_ptr<const Origin> origin;
};

// What is left once the head has run. Planning resumes when its inputs have been computed.
struct Continuation {
  std::unique_ptr<Graph> graph;  // Takes the head's first outputs, then the calls' results.
  size_t num_passed = 0;         // How many of the head's outputs it takes.
  std::vector<DynamicCall> calls;
  std::vector<size_t> needed;  // Inputs whose contents, not just types, its next head depends on.
};

struct SplitGraph {
  std::unique_ptr<Graph> head;  // Static nodes only.
  Continuation rest;            // Has no graph if the head is the whole.
};

// Splits a graph whose inputs have static types.
SplitGraph split_stage(std::unique_ptr<Graph> graph);

}  // namespace twite

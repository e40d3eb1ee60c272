// The order in which a graph's nodes can run, which need not be the file's.
#pragma once

#include <vector>

#include "formats/onnx/proto.h"

namespace twite::onnx {

// The names that a node's subgraphs take from outer scopes.
proto::Names captured_names(const proto::Node& node);

// A node's inputs, then its captured names.
proto::Names names_read(const proto::Node& node);

// Keeps the file's order where that is valid. Throws Error on a cycle.
std::vector<const proto::Node*> running_order(const proto::Graph& graph);

}  // namespace twite::onnx

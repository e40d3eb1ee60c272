// What an nnpackage's MANIFEST says.
#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace twite::nnpackage {

// An input or output of one of the package's models, by position.
struct Endpoint {
  size_t model;
  size_t index;

  auto operator<=>(const Endpoint&) const = default;
};

std::string to_string(const Endpoint& endpoint);  // As the manifest writes it.

struct Connection {
  Endpoint from;
  Endpoint to;
};

// Every endpoint names one of `models`. Without outputs, the package is its first model.
struct Manifest {
  std::vector<std::string> models;
  std::vector<Endpoint> inputs;
  std::vector<Endpoint> outputs;
  std::vector<Connection> connections;
};

Manifest parse_manifest(std::span<const std::byte> bytes);

}  // namespace twite::nnpackage

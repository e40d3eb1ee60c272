// Pictures of a model: a web page that needs no network, and Graphviz's text.
#pragma once

#include <string>
#include <vector>

#include "twite/quantize.h"
#include "twite/session.h"

#pragma GCC visibility push(default)
namespace twite {

std::string to_dot(const Model& model);

std::string to_html(const Model& model);  // Its graph, with any blockers marked.
std::string to_html(const Model& model, const PlanInfo& profile);        // By time.
std::string to_html(const Model& source, const QuantizeReport& report);  // By error.

}  // namespace twite
#pragma GCC visibility pop

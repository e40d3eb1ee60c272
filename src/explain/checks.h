// The checks of one stage of a run, which is a static graph.
#pragma once

#include "explain/tolerance.h"
#include "explain/trace.h"
#include "runtime/planner.h"
#include "runtime/processors.h"

namespace twite::explain {

// What the checks of one model share.
struct Checks {
  Checks(Planner& its_planner, const VerifyOptions& its_options)
      : planner(its_planner),
        options(its_options),
        processors(planner.threads(), planner.device()) {}

  double pass_tolerance(const Graph& graph) const;  // Of floats.
  double step_tolerance(const Graph& graph) const;  // Which the session's precision widens.

  // Measures a result, and keeps `largest` up to date.
  Difference measure(const ConstView& got, const ConstView& want, const Tolerance& tolerance,
                     double& largest);

  Planner& planner;
  const VerifyOptions& options;
  Processors processors;
  Reference reference;
  VerifyReport report;
  bool has_drifted = false;         // Some result was not quite the reference's.
  bool has_moved_integers = false;  // And was an integer.
};

// Each takes the stage's head as it was imported, and gives the first departure in it.
std::optional<Departure> check_passes(Checks& checks, const Graph& head, Inputs inputs);
std::optional<Departure> check_steps(Checks& checks, const StageRequest& request);

// What some nodes read from the rest of their graph, constants aside, and what they give to it.
struct Boundaries {
  std::vector<Value> inputs, outputs;
};
Boundaries boundaries_of(std::span<const Node* const> nodes);

// Makes these nodes the departure's model.
void cut_out(Departure& departure, std::span<const Node* const> nodes, Trace& trace);
std::vector<ConstView> views_of(std::span<const Tensor> tensors);

// verify_model, with the steps that this planner makes.
VerifyReport verify_with(Planner& planner, const Model& model, Inputs inputs,
                         const VerifyOptions& options);

}  // namespace twite::explain

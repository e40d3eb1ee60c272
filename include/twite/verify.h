// Finds where a run departs from the reference, and where two models differ.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "twite/convert.h"
#include "twite/session.h"

#pragma GCC visibility push(default)
namespace twite {

// How far a tensor is from the reference's.
struct Difference {
  // The largest of an element. For floats it is a part of the reference's largest magnitude, and
  // for integers a number of steps. It is infinite if shapes differ, or only one side is finite.
  double error = 0;
  double tolerance = 0;  // In the same unit.
  bool is_integer = false;
  int64_t beyond = 0;  // How many elements are out of tolerance.
  int64_t elements = 0;
};

struct Departure {
  enum class Kind : uint8_t {
    kPass,  // The graph after a pass computes something else.
    kStep,  // A kernel does, on the reference's inputs.
    kRun,   // Only the whole run does.
  };

  Kind kind = Kind::kStep;
  std::vector<Layer> layers;    // The first is the one to look at.
  std::string pass, rule;       // For kPass. The rule is empty unless one is to blame.
  std::string backend, kernel;  // For kStep.
  std::string output;           // For kRun.
  Difference difference;

  // As few layers as were found to show it, their inputs, and the reference's outputs.
  Model model;
  std::vector<Tensor> inputs, outputs;
};

std::string_view to_string(Departure::Kind kind);  // pass, step or run
std::string to_string(const Difference& difference);
std::string to_string(const Departure& departure);

// The departure's model in the first format that can express it. Throws Unsupported if none can.
std::pair<FileFormat, std::string> serialize_departure(const Departure& departure);

struct VerifyOptions {
  SessionOptions session;
  std::optional<double> tolerance;  // Of floats, in one step. By default it suits the precision.
};

struct OutputDifference {
  std::string name;
  Difference difference;
};

struct VerifyReport {
  int passes = 0, rewrites = 0, steps = 0;  // How many were checked.
  double pass_error = 0, step_error = 0;    // The largest of floats.
  std::vector<OutputDifference> outputs;    // Of the whole run.
  std::optional<Departure> departure;       // The first.
  std::vector<std::string> notes;
};

// Checks each pass, then each step of the plan, then the whole run. Without inputs it seeds some.
VerifyReport verify_model(const Model& model, std::span<const ConstView> inputs = {},
                          const VerifyOptions& options = {});

// An error is the norm of the difference over the norm of the first model's tensor.
struct LayerMatch {
  Layer layer, other;  // Of an output, they have its name and the operator "output".
  double error = 0;
  bool transposed = false;  // One has its channels first, and the other last.
};

struct CompareReport {
  std::vector<LayerMatch> layers;  // In the order in which the other model runs them.
  std::vector<LayerMatch> outputs;
  std::vector<Layer> unmatched, unmatched_in_other;  // Fusion leaves many in the first.
  double tolerance = 0;

  // If an output is out of tolerance, the first layer that is, or failing that the output.
  std::optional<LayerMatch> departure;
};

// Runs both models on the first's inputs, converted for the other, and pairs the layers that
// compute the same, whatever their names, layouts and quantization. The default tolerance is 0.1.
CompareReport compare_models(const Model& model, const Model& other,
                             std::span<const ConstView> inputs = {},
                             const VerifyOptions& options = {});

// The same numbers on every run: floats from 0 to 1, and 8-bit, 16-bit and quantized integers over
// their range. Wider integers tend to be indices or masks, so they are 0 or 1.
Tensor seeded_tensor(const Type& type, uint64_t seed);

}  // namespace twite
#pragma GCC visibility pop

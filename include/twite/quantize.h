// Makes a float model small and fast, and says what that cost.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "twite/convert.h"

#pragma GCC visibility push(default)
namespace twite {

enum class Scheme : uint8_t {
  kInt8,     // int8 activations, and int8 weights with a scale for each channel.
  kUint8,    // uint8 activations and weights, with one scale for each tensor.
  kInt16x8,  // int16 activations, and weights as for kInt8.
  // These change only how weights are stored, and need no calibration.
  kF16,
  kWeightsInt8,
  kWeightsInt4,
};

// How the range of an activation follows from the values that it takes.
enum class CalibrationMethod : uint8_t { kMinMax, kPercentile, kLeastError };

Scheme parse_scheme(
    std::string_view name);  // int8, uint8, int16x8, f16, weights-int8, weights-int4
CalibrationMethod parse_calibration_method(
    std::string_view name);  // min-max, percentile, least-error
std::string_view to_string(Scheme scheme);
std::string_view to_string(CalibrationMethod method);
bool needs_calibration(Scheme scheme);

// Real inputs, as the source model takes them. Each may be read many times, so they need not all
// be in memory. A model with state gets them in order.
struct Samples {
  size_t count = 0;
  std::function<std::vector<Tensor>(size_t index)> read;
};

// Hears that a stage has done `done` of `total` steps. It may throw to stop the work.
using Progress = std::function<void(std::string_view stage, size_t done, size_t total)>;

struct QuantizeOptions {
  Scheme scheme = Scheme::kInt8;
  ConvertOptions convert;  // Layers that have no integer form in its format stay float.

  std::optional<CalibrationMethod> method;  // By default, the better of kLeastError and kMinMax.
  double percentile = 99.99;                // Of the values that kPercentile keeps in range.
  bool correct_biases = true;               // Cancels the mean error of each channel.
  bool equalize = true;  // Evens out the channels' ranges between neighbouring layers.

  // Keeps as few layers in float as will hold every output's error within this.
  std::optional<double> max_error;
  std::vector<std::string> keep_float;  // Layers, by name or operator; * stands for any text.
  bool integer_io = false;              // Or else inputs and outputs stay float.

  int threads = 0;
  size_t memory_limit = 0;  // Of each session that it makes.
  Progress progress;
};

// An error is the norm of the difference from the float model's result over the norm of that, for
// all the samples together.
struct OutputAccuracy {
  std::string name;  // Of an output, or of one part of a concatenated one.
  double error = 0;
};

struct LayerHarm {
  std::vector<Layer> layers;
  double harm = 0;  // The largest error of an output when only this layer is quantized.
  bool kept_float = false;
};

struct QuantizeReport {
  size_t float_bytes = 0, bytes = 0;      // Of the file, before and after.
  double float_seconds = 0, seconds = 0;  // Of one run on this machine.
  size_t calibration_samples = 0;
  size_t test_samples = 0;              // Those that the errors are measured on, if any.
  bool tested_apart = false;            // None of those took part in calibration.
  std::vector<OutputAccuracy> outputs;  // Empty without samples.
  std::vector<LayerHarm> layers;        // The most harmful first.
  std::optional<bool> meets_max_error;
  std::vector<std::string> notes;  // What a user should know, such as an output that mixes ranges.
};

struct Quantized {
  Model model;  // For a Session, or for save_model in the options' format.
  QuantizeReport report;
};

// Errors are measured on `test`, or without that on some of the calibration samples.
Quantized quantize_model(const Model& model, const Samples& calibration,
                         const QuantizeOptions& options = {}, const Samples& test = {});

}  // namespace twite
#pragma GCC visibility pop

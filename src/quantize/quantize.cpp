#include "twite/quantize.h"

#include <algorithm>
#include <cmath>

#include "quantize/bias.h"
#include "quantize/equalize.h"
#include "quantize/judge.h"
#include "quantize/probe.h"
#include "quantize/report.h"
#include "quantize/samples.h"
#include "quantize/search.h"

namespace twite {
namespace {

using namespace quant;

constexpr size_t kMinToHoldOut = 8;  // Fewer samples are all needed for calibration.
constexpr size_t kMaxHeldOut = 64;
constexpr size_t kRankingSamples = 4, kChoosingSamples = 12;
constexpr double kMargin = 0.8;  // Of a budget: new data is seldom as like the samples as they are.

struct Split {
  Samples fit, held_out;
  bool apart = false;
};

// Holds out the last quarter. Neighbours are often alike, as a video's frames are, so samples from
// among the others would favour ranges that are too tight for new data.
Split split(const Samples& samples) {
  if (samples.count < kMinToHoldOut) return {samples, samples};
  const size_t held = std::min(samples.count / 4, kMaxHeldOut), first = samples.count - held;
  return {{first, samples.read},
          {held, [read = samples.read, first](size_t i) { return read(first + i); }},
          true};
}

std::string percent(double share) {
  return formatted("{}%", static_cast<float>(std::round(share * 1e5) / 1e3));
}

// One way to quantize the model.
struct Recipe {
  std::shared_ptr<const Rewriter> rewriter;
  Choices choices;
  bool is_equalized = false;

  size_t layers() const { return rewriter->layers().size(); }
  Model model() const { return rewriter->rewrite(choices).model; }

  Recipe keeping_float(LayerIndices kept) const {
    Recipe other = *this;
    for (const size_t i : kept) {
      other.choices.kept_float.insert(rewriter->layers()[i]);
      other.choices.bias_shifts.erase(rewriter->layers()[i]);
    }
    return other;
  }
  Recipe quantizing_only(LayerIndices quantized) const {
    std::vector<size_t> others;
    for (size_t i = 0; i < layers(); ++i) {
      if (std::find(quantized.begin(), quantized.end(), i) == quantized.end()) others.push_back(i);
    }
    return keeping_float(others);
  }
};

Recipe calibrated(const Model& floats, const Samples& fit, const QuantizeOptions& options) {
  return {std::make_shared<Rewriter>(floats, calibrate(floats, fit, options), options)};
}

// Takes the steps that the options ask for, where the model has a place for them.
Recipe recipe_for(const Model& floats, const Samples& fit, const QuantizeOptions& options) {
  const bool equalizes = options.equalize && needs_calibration(options.scheme);
  const std::optional<Model> even = equalizes ? equalize(floats, fit, options) : std::nullopt;
  Recipe recipe = calibrated(even.value_or(floats), fit, options);
  recipe.is_equalized = even.has_value();
  if (options.correct_biases) {
    recipe.choices.bias_shifts = find_bias_shifts(*recipe.rewriter, fit, options);
  }
  return recipe;
}

// Tries with and without each optional step, and leaves in `options` what the judge likes best.
Recipe best_recipe(const Model& floats, const Samples& fit, QuantizeOptions& options, Judge& judge,
                   std::vector<std::string>& notes) {
  const bool tries_clipping =
      !options.method && (options.scheme == Scheme::kInt8 || options.scheme == Scheme::kUint8);
  if (tries_clipping) options.method = CalibrationMethod::kMinMax;
  Recipe best = recipe_for(floats, fit, options);
  double least = judge.errors(best.model()).combined;
  const auto prefers = [&](const QuantizeOptions& other, Recipe recipe, double handicap) {
    const double error = judge.errors(recipe.model()).combined;
    if (!(error * handicap < least)) return false;
    options = other, best = std::move(recipe), least = error;
    return true;
  };

  // New data goes further than the samples, so whatever tightens ranges must win clearly.
  constexpr double kClearWin = 1.1;
  if (QuantizeOptions other = options; best.is_equalized) {
    other.equalize = false;
    notes.emplace_back(prefers(other, recipe_for(floats, fit, other), 1 / kClearWin)
                           ? "equalisation did not clearly lower the error, and was left out"
                           : "equalisation rescaled some channels of inner tensors");
  }
  if (QuantizeOptions other = options; tries_clipping) {
    other.method = CalibrationMethod::kLeastError;
    prefers(other, recipe_for(floats, fit, other), kClearWin);
  }
  if (QuantizeOptions other = options; !best.choices.bias_shifts.empty()) {
    other.correct_biases = false;
    if (prefers(other, {best.rewriter}, 1)) {
      notes.emplace_back("bias correction did not lower the error, and was left out");
    }
  }
  return best;
}

// Ranks the layers, and keeps as many of them in float as the budget needs.
void choose_layers(Recipe& recipe, const QuantizeOptions& options, Judge& judge,
                   QuantizeReport& report) {
  const size_t samples = options.max_error ? kChoosingSamples : kRankingSamples;
  const auto harm = [&](LayerIndices quantized) {
    return judge.errors(recipe.quantizing_only(quantized).model(), samples).largest;
  };
  const std::vector<double> harms = measure_harms(recipe.layers(), harm, options.progress);

  if (options.max_error) {
    const auto suffices = [&](LayerIndices kept) {
      return judge.errors(recipe.keeping_float(kept).model()).bound <= kMargin * *options.max_error;
    };
    if (const auto kept = fewest_layers(harms, suffices, options.progress)) {
      recipe = recipe.keeping_float(*kept);
    } else {
      report.notes.push_back(formatted(
          "only a model that is all float would be safely within {}, so no layer was kept for it",
          percent(*options.max_error)));
    }
  }
  for (size_t i = 0; const Node* node : recipe.rewriter->layers()) {
    report.layers.push_back(
        {node->origin()->layers, harms[i++], recipe.choices.kept_float.contains(node)});
  }
  std::stable_sort(report.layers.begin(), report.layers.end(),
                   [](const LayerHarm& a, const LayerHarm& b) { return a.harm > b.harm; });
}

void report_errors(const Errors& errors, std::optional<double> budget, QuantizeReport& report) {
  report.outputs = errors.outputs;
  if (!budget) return;
  report.meets_max_error = errors.largest <= *budget;
  for (const OutputAccuracy& output : errors.outputs) {
    if (output.error <= *budget) continue;
    report.notes.push_back(formatted("the budget of {} is not met: output {} has an error of {}",
                                     percent(*budget), in_quotes(output.name),
                                     percent(output.error)));
  }
}

}  // namespace

Quantized quantize_model(const Model& model, const Samples& calibration,
                         const QuantizeOptions& options, const Samples& test) {
  if (options.max_error) {
    require(*options.max_error > 0, "the error budget must be above 0, not {}", *options.max_error);
    require(calibration.count > 0, "an error budget needs calibration samples to choose layers on");
  }
  QuantizeReport report{.calibration_samples = calibration.count};
  ConvertOptions noting = options.convert;
  noting.on_note = [&](const std::string& note) {
    report.notes.push_back(note);
    if (options.convert.on_note) options.convert.on_note(note);
  };
  const FloatModel source(model, calibration.count > 0 ? calibration : test, noting);
  const auto conversion_notes = std::ssize(report.notes);
  const Model& floats = source.model();
  const Samples all = source.checked(calibration, "calibration");
  const Split samples = split(all);
  const Samples tests = test.count > 0 ? source.checked(test, "test") : samples.held_out;
  report.test_samples = tests.count;
  // This also reads each test sample, so that a bad one does not waste the work.
  report.tested_apart = test.count > 0 ? !share_a_sample(tests, all) : samples.apart;

  Recipe recipe;
  if (calibration.count > 0) {
    Judge judge(floats, samples.held_out, session_options(options));
    QuantizeOptions chosen = options;
    recipe = best_recipe(floats, samples.fit, chosen, judge, report.notes);
    const bool needs_held_out = test.count == 0 || options.max_error;
    if (samples.apart && !needs_held_out) recipe = recipe_for(floats, all, chosen);
    choose_layers(recipe, options, judge, report);
  } else {
    recipe = calibrated(floats, calibration, options);
  }
  for (const Node* node : recipe.rewriter->kept_on_request()) {
    report.layers.push_back({.layers = node->origin()->layers, .kept_float = true});
  }
  Rewritten result = recipe.rewriter->rewrite(recipe.choices);
  report.notes.insert(report.notes.begin() + conversion_notes, result.notes.begin(),
                      result.notes.end());

  if (tests.count > 0) {
    if (options.progress) options.progress("measuring", 0, 1);
    report_errors(Judge(floats, tests, session_options(options)).errors(result.model),
                  options.max_error, report);
    if (options.progress) options.progress("measuring", 1, 1);
  }
  if (options.max_error && test.count == 0) {
    report.notes.emplace_back(
        "the layers were chosen on the samples that judge the budget; test samples would check it");
  }
  measure_speeds(floats, result.model, tests, session_options(options), report);
  if (options.integer_io) result.model = with_integer_io(result.model, report.notes);
  measure_sizes(floats, result.model, options.convert.format, report);
  return {std::move(result.model), std::move(report)};
}

}  // namespace twite

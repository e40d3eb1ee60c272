// twite quantize
#include "commands.h"
#include "convert.h"
#include "dataset.h"
#include "terminal.h"
#include "twite/files.h"
#include "twite/pages.h"
#include "twite/samples.h"

namespace twite::cli {

QuantizedFile quantize(const Options& options) {
  QuantizeOptions settings = options.quantize;
  settings.threads = options.session.threads;
  settings.memory_limit = options.load.memory_limit;
  settings.progress = show_progress;
  if (options.percentile) settings.percentile = *options.percentile;
  settings.method = options.percentile ? CalibrationMethod::kPercentile : options.method;
  settings.correct_biases = !options.no_bias_correction;
  settings.equalize = !options.no_equalize;
  require_writable(options.output_model, output_format(options));
  if (!options.html.empty()) require_writable(options.html);

  const Model model = load_source(options, settings.convert);
  std::vector<std::string> notes;
  Model sampled = model;
  sampled.inputs = sampled_inputs(model, settings.convert);
  Samples calibration;
  Samples test;
  if (options.random_data) {
    warn(notes.emplace_back(
        "the data is random, so the model may be far less accurate on real inputs than reported"));
    calibration = random_samples(sampled, options);
  }
  if (!options.data.empty()) calibration = open_samples(options.data, sampled, options);
  if (!options.test_data.empty()) test = open_samples(options.test_data, sampled, options);

  auto [quantized, report] = quantize_model(model, calibration, settings, test);
  report.notes.insert(report.notes.begin(), notes.begin(), notes.end());
  PendingFiles files;
  if (!options.html.empty()) files.add(options.html, to_html(model, report));
  QuantizedFile result{report, options.output_model, settings.scheme, settings.convert.format};
  if (report.meets_max_error == false) {
    const auto worst = std::max_element(
        report.outputs.begin(), report.outputs.end(),
        [](const OutputAccuracy& a, const OutputAccuracy& b) { return a.error < b.error; });
    result.failure =
        formatted("{} is not written: output {} has an error of {}%, and --max-error is {}%",
                  result.path, in_quotes(worst->name), significant(100 * worst->error),
                  significant(100 * settings.max_error.value_or(0)));
  } else {
    save_model(quantized, result.path, result.format);
  }
  files.commit();
  return result;
}

}  // namespace twite::cli

#include "quantize/report.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "twite/session.h"

namespace twite::quant {

void measure_sizes(const Model& floats, const Model& quantized, FileFormat format,
                   QuantizeReport& report) {
  if (format == FileFormat::kNnpackage) format = FileFormat::kCircle;
  try {
    report.bytes = serialize_model(quantized, format).size();
    report.float_bytes = serialize_model(floats, format).size();
  } catch (const Unsupported& error) {  // The model may still be wanted for a Session.
    report.notes.push_back(formatted("sizes are unknown: {}", error.what()));
  }
}

void measure_speeds(const Model& floats, const Model& quantized, const Samples& samples,
                    const SessionOptions& running, QuantizeReport& report) {
  constexpr size_t kMinRuns = 3, kMaxRuns = 50;
  constexpr double kSeconds = 0.3;

  std::vector<Tensor> sample;
  for (const TensorInfo& input : floats.inputs) sample.push_back(Tensor::zeros(input.type));
  if (samples.count > 0) sample = samples.read(0);
  const std::vector<ConstView> inputs(sample.begin(), sample.end());

  // They take turns, so that other work on the machine slows both alike.
  std::array sessions = {Session(floats, running), Session(quantized, running)};
  std::array<std::vector<double>, 2> times;
  double total = 0;
  while (times[0].size() < kMinRuns || (times[0].size() < kMaxRuns && total < kSeconds)) {
    for (size_t i = 0; i < sessions.size(); ++i) {
      sessions[i].run(inputs);  // Brings its weights back into the caches.
      const auto start = std::chrono::steady_clock::now();
      sessions[i].run(inputs);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      total += 2 * times[i].emplace_back(taken.count());
    }
  }
  for (std::vector<double>& seconds : times) std::sort(seconds.begin(), seconds.end());
  report.float_seconds = times[0][times[0].size() / 2];
  report.seconds = times[1][times[1].size() / 2];
}

}  // namespace twite::quant

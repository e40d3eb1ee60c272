#include "quantize/judge.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "twite/ops/movement.h"

namespace twite::quant {
namespace {

constexpr size_t kMaxKeptBytes = size_t{256} << 20;
constexpr size_t kMaxParts = 16;  // More are the steps of a sequence, not different quantities.

// If x is a concatenation, perhaps rearranged, gives the number from 1 of each element's part.
Tensor label_parts(Value x, std::vector<Value>& parts) {
  const Node* node = x.producer();
  if (!node || !node->is_static() || !node->op().traits().moves_data) return {};
  std::vector<Tensor> labels;
  if (node->as<ops::Concat>() && node->operands().size() <= kMaxParts) {
    for (const Value part : node->operands()) {
      parts.push_back(part);
      const auto label = static_cast<int64_t>(parts.size());
      labels.push_back(Tensor::from_integers({DType::kU8, part.shape()}, {&label, 1}));
    }
  } else if (node->as<ops::Reshape>() || node->as<ops::Transpose>()) {
    labels.push_back(label_parts(node->operand(0), parts));
  }
  if (parts.empty()) return {};
  return compute(node->op(), std::vector<ConstView>(labels.begin(), labels.end()))[0];
}

// Sums of squares for one output, or for one part of it.
struct Tally {
  std::vector<double> differences;  // One for each sample.
  double norm = 0;

  void add(double actual, double expected) {
    if (!std::isfinite(expected)) return;
    const double difference = actual - expected;
    differences.back() +=
        std::isnan(difference) ? std::numeric_limits<double>::infinity() : difference * difference;
    norm += expected * expected;
  }

  double error(double standard_errors) const {
    const auto count = static_cast<double>(differences.size());
    double sum = 0, spread = 0;
    for (const double x : differences) sum += x;
    if (sum == 0 || std::isinf(sum)) return sum;
    if (norm == 0) return 1;  // All of the result is error.
    for (const double x : differences) spread += (x - sum / count) * (x - sum / count);
    const double deviation = std::sqrt(spread * count / std::max(count - 1, 1.0));
    return std::sqrt((sum + standard_errors * deviation) / norm);
  }
};

}  // namespace

Judge::Judge(const Model& floats, Samples samples, const SessionOptions& running)
    : floats_(floats, running),
      samples_(std::move(samples)),
      running_(running),
      kept_(samples_.count) {
  for (size_t i = 0; i < floats.outputs.size(); ++i) {
    const std::string& name = floats.outputs[i].name;
    std::vector<Value> parts;
    Output& output = outputs_.emplace_back();
    output.parts = label_parts(floats.graph->outputs()[i], parts);
    output.names = {name};
    for (size_t part = 1; part <= parts.size(); ++part) {
      output.names.push_back(formatted("{}, part {} of {}", name, part, parts.size()));
    }
  }
}

std::vector<Tensor> Judge::expected(size_t index, const std::vector<Tensor>& sample) {
  if (!kept_[index].empty()) return kept_[index];
  std::vector<Tensor> results;
  for (const ConstView& y : floats_.run(std::vector<ConstView>(sample.begin(), sample.end()))) {
    results.push_back(Tensor::copy_of(y));
    kept_bytes_ += y.type.bytes();
  }
  // A model with state must see every sample.
  if (kept_bytes_ <= kMaxKeptBytes && floats_.model().initial_state.empty()) kept_[index] = results;
  return results;
}

Errors Judge::errors(const Model& model, size_t limit) {
  Session session(model, running_);
  floats_.reset();
  std::vector<std::vector<Tally>> tallies;
  for (const Output& output : outputs_) tallies.emplace_back(output.names.size());

  const size_t count = std::min(limit, samples_.count);
  for (size_t step = 0; step < count; ++step) {
    const size_t index = model.initial_state.empty() ? step * samples_.count / count : step;
    const std::vector<Tensor> sample = samples_.read(index);
    const std::vector<Tensor> wanted = expected(index, sample);
    const auto given = session.run(std::vector<ConstView>(sample.begin(), sample.end()));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      std::vector<double> a = to_reals(given[i]), b = to_reals(wanted[i]);
      const size_t size = std::max(a.size(), b.size());  // Data may decide it.
      a.resize(size), b.resize(size);
      const auto* parts = static_cast<const uint8_t*>(outputs_[i].parts.data);
      for (Tally& tally : tallies[i]) tally.differences.push_back(0);
      for (size_t k = 0; k < size; ++k) {
        tallies[i][0].add(a[k], b[k]);
        if (parts) tallies[i][parts[k]].add(a[k], b[k]);
      }
    }
  }

  Errors errors;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    for (size_t part = 0; part < tallies[i].size(); ++part) {
      const double error = tallies[i][part].error(0);
      errors.outputs.push_back({outputs_[i].names[part], error});
      errors.largest = std::max(errors.largest, error);
      errors.combined = std::hypot(errors.combined, error);
      errors.bound = std::max(errors.bound, tallies[i][part].error(2));
    }
  }
  return errors;
}

}  // namespace twite::quant

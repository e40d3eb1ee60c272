// Times operators of the library for bench/library.py, which writes a request on each line of the
// standard input, as JSON, and reads the seconds that a run takes.
//
//   operator_bench cpu|opencl THREADS
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

#include <nlohmann/json.hpp>

#include "twite/catalogue.h"

namespace {

using namespace twite;
using Json = nlohmann::json;

Element element_of(const Json& json) {
  using enum DType;
  for (const DType dtype : {kU8, kI8, kI16, kI32, kF16, kF32}) {
    if (to_string(dtype) != json.at("dtype").get<std::string>()) continue;
    return json.contains("scale") ? Element(dtype, json["scale"], json["zero_point"]) : dtype;
  }
  throw std::invalid_argument("unknown element type " + json.dump());
}

Setting setting_of(const Json& json) {
  if (json.is_object()) return element_of(json);
  if (json.is_string()) return json.get<std::string>();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  return json.get<double>();
}

// The file's contents are repeated until the tensor is full.
Tensor tensor_of(const Json& json) {
  Shape shape;
  for (const int64_t size : json.at("shape")) shape.push_back(size);
  const Tensor tensor({element_of(json.at("element")), shape});
  const std::span bytes(static_cast<char*>(tensor.data), tensor.type.bytes());
  std::ifstream file(json.at("file").get<std::string>(), std::ios::binary);
  const int64_t period = file.read(bytes.data(), std::ssize(bytes)).gcount();
  require(period > 0 && std::ssize(bytes) % period == 0, "a file does not fit its tensor");
  for (int64_t at = period; at < std::ssize(bytes); at += period) {
    std::copy_n(bytes.data(), period, &bytes[at]);
  }
  return tensor;
}

// As median_seconds() of library_peers.py does it.
double median_seconds(const std::function<void()>& run, const Context& context, int burst,
                      double budget) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (double spent = 0; spent < budget || times.size() < 4;) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < burst; ++i) run();
    context.wait();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count() / burst);
    if (times.size() > 1) spent += times.back() * burst;
  }
  std::sort(times.begin() + 1, times.end());
  return times[(times.size() + 1) / 2];
}

double measure(const Context& context, const Json& json) {
  Settings settings;
  for (const auto& [name, value] : json.at("settings").items()) settings[name] = setting_of(value);
  Request request{named_operator(json.at("operator").get<std::string>()).with(settings)};
  std::vector<ContextBuffer> buffers;
  for (const Json& input : json.at("inputs")) {
    const Tensor tensor = tensor_of(input);
    if (input.at("is_constant")) {
      request.inputs.emplace_back(tensor);
    } else {
      request.inputs.emplace_back(tensor.type);
      buffers.emplace_back(context, tensor.type.bytes()).write(tensor.bytes());
    }
  }

  const Operator op = Operator::configure(context, request);
  const Tensor result(op.outputs()[0].type);
  const ContextBuffer output(context, result.type.bytes()), scratch(context, op.scratch_bytes());
  const std::vector<ConstMemory> inputs(buffers.begin(), buffers.end());
  const std::array<Memory, 1> outputs = {output};
  const double seconds = median_seconds([&] { op.run(inputs, outputs, scratch); }, context,
                                        json.at("burst"), json.at("seconds"));
  output.read(result.bytes());
  std::ofstream(json.at("output").get<std::string>(), std::ios::binary)
      .write(static_cast<const char*>(result.data), std::ssize(result.bytes()));
  return seconds;
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 3, "usage: operator_bench cpu|opencl THREADS");
  const bool on_cpu = std::string_view(argv[1]) == "cpu";
  const Context context({.backend = on_cpu ? BackendKind::kCpu : BackendKind::kOpenCl,
                         .threads = std::stoi(argv[2])});
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << measure(context, Json::parse(line)) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

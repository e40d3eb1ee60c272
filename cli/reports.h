// What each command finds, and the two ways of printing it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "twite/quantize.h"
#include "twite/session.h"
#include "twite/verify.h"

namespace twite::cli {

struct OutputSummary {
  std::string name;
  Type type;
  std::string file;           // Empty unless it was written.
  std::vector<double> first;  // The leading values. These and the rest are dequantized.
  double min = 0;
  double max = 0;
  double mean = 0;
};

struct RankedClass {
  size_t index;
  std::string label;
  double score;
};

struct RunReport {
  std::vector<OutputSummary> outputs;
  std::vector<RankedClass> classes;  // The best first.
};

// The conditions of a measurement.
struct Setting {
  std::string model;
  std::string instruction_set;
  int threads = 0;
  int runs = 0;
  std::optional<DeviceInfo> device;
};

using Statistics = std::vector<std::pair<std::string, double>>;  // By name: min, p50, ...

struct BenchReport {
  Setting setting;
  double context_seconds = 0;  // To open the device, which the load then finds ready.
  double load_seconds = 0;
  double first_run_seconds = 0;
  std::optional<CacheInfo> cache;
  Statistics latency_seconds;
  Statistics device_seconds;  // With the inputs and outputs on the device, if there is one.
  size_t arena_bytes = 0;
  size_t device_arena_bytes = 0;
  size_t peak_resident_bytes = 0;
};

// A step, and the least time that the limit which binds it allows.
struct ProfiledStep : StepInfo {
  double least_seconds = 0;
  std::string_view limit;  // "arithmetic" or "memory"; empty unless the CPU runs it.
};

struct KernelTotal {
  std::string kernel;
  int steps = 0;
  double seconds = 0;
  int64_t multiply_adds = 0;
  int64_t bytes = 0;
  double least_seconds = 0;
  bool is_rated = true;  // Each of its steps has a limit.
};

struct ProfileReport {
  Setting setting;
  std::optional<MachineLimits> limits;  // The CPU's, if it runs any step.
  std::vector<ProfiledStep> steps;
  std::vector<KernelTotal> kernels;  // The slowest first.
  KernelTotal total;
};

// Where the steps of a plan run.
struct PlacementReport {
  DeviceInfo device;
  std::map<std::string, int> steps;  // By back end.
  int transfers = 0;
  int64_t transferred_bytes = 0;
  std::vector<StepInfo> off_device;
  bool complete = true;
};

struct InspectReport {
  Model model;
  std::optional<PlacementReport> placement;
  std::optional<std::string> graph;
  std::optional<std::string> dot;
  std::optional<PlanInfo> plan;
  std::optional<std::string> failure;  // Why the model cannot run.
};

struct ConvertReport {
  Model model;  // Read back from the new file.
  size_t bytes = 0;
  std::vector<std::pair<Layer, Type>> transposes;  // Each one's layer and result.
  std::vector<std::string> notes;
};

struct QuantizedFile : QuantizeReport {
  std::string path;
  Scheme scheme;
  FileFormat format;
  std::optional<std::string> failure;  // Why it is not written.
};

struct VerifiedModel : VerifyReport {
  std::vector<std::string> files;  // The departure's model, then its inputs and outputs.
  std::optional<std::string> failure;
};

struct ComparedModels : CompareReport {
  std::string model, other;
  std::optional<std::string> failure;
};

struct ListedDevice : DeviceInfo {
  std::vector<std::string> features;
  std::optional<std::string> failure;  // Why it cannot be opened.
};

struct DevicesReport {
  std::vector<ListedDevice> devices;
};

inline bool is_transfer(const StepInfo& step) {
  return step.backend == "runtime" && (step.kernel == "upload" || step.kernel == "download");
}

void print_text(const DevicesReport& report);
void print_text(const RunReport& report);
void print_text(const BenchReport& report);
void print_text(const ProfileReport& report);
void print_text(const InspectReport& report);
void print_text(const ConvertReport& report);
void print_text(const QuantizedFile& report);
void print_text(const VerifiedModel& report);
void print_text(const ComparedModels& report);

void print_json(const DevicesReport& report);
void print_json(const RunReport& report);
void print_json(const BenchReport& report);
void print_json(const ProfileReport& report);
void print_json(const InspectReport& report);
void print_json(const ConvertReport& report);
void print_json(const QuantizedFile& report);
void print_json(const VerifiedModel& report);
void print_json(const ComparedModels& report);

std::string trace_of(const ProfileReport& report);  // In Chrome's JSON format, for Perfetto.

}  // namespace twite::cli

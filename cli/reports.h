// What each command finds, and the two ways of printing it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "twite/session.h"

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
};

struct BenchReport {
  Setting setting;
  double load_seconds = 0;
  double first_run_seconds = 0;
  std::optional<CacheInfo> cache;
  std::vector<std::pair<std::string, double>> latency_seconds;  // By statistic: min, p50, ...
  size_t arena_bytes = 0;
  size_t peak_resident_bytes = 0;
};

// A step, and the least time that the limit which binds it allows.
struct ProfiledStep : StepInfo {
  double least_seconds = 0;
  std::string_view limit;  // "arithmetic" or "memory".
};

struct KernelTotal {
  std::string kernel;
  int steps = 0;
  double seconds = 0;
  int64_t multiply_adds = 0;
  int64_t bytes = 0;
  double least_seconds = 0;
};

struct ProfileReport {
  Setting setting;
  Limits limits;
  std::vector<ProfiledStep> steps;
  std::vector<KernelTotal> kernels;  // The slowest first.
  KernelTotal total;
};

struct InspectReport {
  Model model;
  std::optional<std::string> graph;
  std::optional<PlanInfo> plan;
  std::optional<std::string> failure;  // Why the model cannot run.
};

void print_text(const RunReport& report);
void print_text(const BenchReport& report);
void print_text(const ProfileReport& report);
void print_text(const InspectReport& report);

void print_json(const RunReport& report);
void print_json(const BenchReport& report);
void print_json(const ProfileReport& report);
void print_json(const InspectReport& report);

std::string trace_of(const ProfileReport& report);  // In Chrome's JSON format, for Perfetto.

}  // namespace twite::cli

// What the command line asks for.
#pragma once

#include <string>
#include <vector>

#include "twite/quantize.h"
#include "twite/session.h"

namespace twite::cli {

// How pixels become real numbers: 0..255 is spread over `range`, then (x - mean) / deviation.
struct PictureOptions {
  std::vector<double> range;      // Empty, or the lowest and the highest value.
  std::vector<double> mean;       // Empty, one value, or one for each of the model's channels.
  std::vector<double> deviation;  // Likewise.
  bool bgr = false;
  bool letterbox = false;
  std::vector<double> fill;  // As the mean, but in levels from 0 to 255.
};

struct Options {
  std::string model;
  std::vector<std::string> inputs;  // Each FILE or NAME=FILE.
  LoadOptions load;
  SessionOptions session;
  PictureOptions picture;
  bool json = false;
  std::string html;

  std::string output_folder;
  std::string labels;
  int top = 5;

  int runs = 0;  // 0 means as many as take about a second.
  std::string trace;

  bool graph = false;
  std::string after_pass;
  bool plan = false;
  bool dot = false;

  std::string against;
  std::optional<double> tolerance;

  std::string output_model;
  std::optional<FileFormat> format;
  ConvertOptions convert;

  std::string data;
  std::string test_data;
  bool random_data = false;
  int samples = 0;  // 0 means all.
  std::optional<CalibrationMethod> method;
  std::optional<double> percentile;
  bool no_bias_correction = false;
  bool no_equalize = false;
  QuantizeOptions quantize;  // The rest of its flags.
};

}  // namespace twite::cli

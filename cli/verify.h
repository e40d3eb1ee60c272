// twite verify, and what it finds.
#pragma once

#include "options.h"
#include "twite/verify.h"

namespace twite::cli {

struct VerifiedModel : VerifyReport {
  std::vector<std::string> files;  // The departure's model, then its inputs and outputs.
  std::optional<std::string> failure;
};

struct ComparedModels : CompareReport {
  std::string model, other;
  std::optional<std::string> failure;
};

VerifiedModel verify(const Options& options);
ComparedModels compare(const Options& options);

void print_text(const VerifiedModel& report);
void print_text(const ComparedModels& report);
void print_json(const VerifiedModel& report);
void print_json(const ComparedModels& report);

}  // namespace twite::cli

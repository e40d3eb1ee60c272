// The commands. Each throws Error, or returns what it found.
#pragma once

#include "arguments.h"
#include "options.h"
#include "reports.h"

namespace twite::cli {

void declare_commands(Command program, Options& options);

RunReport run(const Options& options);
BenchReport bench(const Options& options);
ProfileReport profile(const Options& options);
InspectReport inspect(const Options& options);
ConvertReport convert(const Options& options);
QuantizedFile quantize(const Options& options);
VerifiedModel verify(const Options& options);
ComparedModels compare(const Options& options);
DevicesReport list_devices();

}  // namespace twite::cli

#include "sources.h"

#include "inputs.h"
#include "load.h"
#include "twite/convert.h"

namespace twite::cli {

void protect(const std::vector<std::string>& sources, const Options& options) {
  const bool draws = extension_of(options.output_folder) == ".png";
  require_separate(sources, {options.output_model, options.html, options.trace,
                             draws ? options.output_folder : ""});
}

Model load_protected(const Options& options, const LoadOptions& load) {
  Model model = zip::load_model(options.model, load);
  protect(model.paths, options);
  return model;
}

}  // namespace twite::cli

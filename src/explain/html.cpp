// The pages are one template and a block of JSON, which page.js draws. No text from a model is
// ever part of the markup.
#include <nlohmann/json.hpp>

#include "explain/diagram.h"
#include "twite/pages.h"

namespace twite {
namespace explain {
std::string_view page_template();  // See cmake/EmbedPage.cmake.
}
namespace {

using explain::Box;
using Json = nlohmann::json;

constexpr size_t kMaxTextBytes = 600;
constexpr std::string_view kPlaceOfData = "{{data}}";

std::string capped(std::string_view text) { return explain::shortened(text, kMaxTextBytes); }

// Units are "count", "bytes", "seconds" and "error".
class Page {
 public:
  Page(const Model& model, const char* measure, const char* unit) : diagram_(model) {
    data_["title"] = capped(model.name.empty() ? "model" : model.name);
    data_["measure"] = measure;
    data_["unit"] = unit;
    for (const char* list : {"boxes", "rows", "facts", "notes"}) data_[list] = Json::array();
    constexpr const char* kKinds[] = {"layer", "input", "output", "blocker"};
    for (const Box& box : boxes()) {
      Json& json = data_["boxes"].emplace_back();
      json["name"] = capped(box.layer.name);
      json["op"] = capped(box.layer.op);
      json["kind"] = kKinds[static_cast<size_t>(box.kind)];
      json["type"] = box.type;
      json["sources"] = box.sources;
    }
    for (const Blocker& blocker : model.blockers) {
      add_row({&blocker.layer, 1}, blocker.reason, 0, "blocker");
    }
  }

  const std::vector<Box>& boxes() const { return diagram_.boxes(); }

  void add_fact(std::string_view name, double value, const char* unit) {
    data_["facts"].push_back(Json::array({capped(name), value, unit}));
  }
  void add_note(std::string_view note) { data_["notes"].push_back(capped(note)); }

  void add_row(std::span<const Layer> layers, std::string_view detail, double value,
               std::string_view mark = "") {
    Json& row = data_["rows"].emplace_back();
    row["name"] = layers.empty() ? "" : capped(layers.front().name);
    row["boxes"] = diagram_.find(layers);
    row["detail"] = capped(detail);
    row["value"] = value;
    row["mark"] = capped(mark);
  }

  std::string html() const {
    const std::string_view page = explain::page_template();
    const size_t place = page.find(kPlaceOfData);
    std::string text(page.substr(0, place));
    // Only a "<" can end a script element, or change how its end is found.
    for (const char c : data_.dump(-1, ' ', true, Json::error_handler_t::replace)) {
      text += c == '<' ? "\\u003c" : std::string_view(&c, 1);
    }
    return text.append(page.substr(place + kPlaceOfData.size()));
  }

 private:
  explain::Diagram diagram_;
  Json data_;
};

}  // namespace

std::string to_html(const Model& model) {
  Page page(model, "Multiply-adds", "count");
  double layers = 0;
  double total = 0;
  for (const Box& box : page.boxes()) {
    if (box.kind != Box::Kind::kLayer) continue;
    const auto work = static_cast<double>(box.multiply_adds);
    page.add_row({&box.layer, 1}, formatted("{}  {}", box.layer.op, box.type), work);
    layers += 1;
    total += work;
  }
  const auto blockers = static_cast<double>(model.blockers.size());
  page.add_fact("Layers", layers + blockers, "count");
  if (total > 0) page.add_fact("Multiply-adds", total, "count");
  if (blockers > 0) page.add_fact("Layers that cannot run", blockers, "count");
  return page.html();
}

std::string to_html(const Model& model, const PlanInfo& profile) {
  Page page(model, "Time", "seconds");
  double total = 0;
  for (const StepInfo& step : profile.steps) {
    const std::string why = step.reason.empty() ? "" : ", since " + step.reason;
    page.add_row(step.layers, formatted("{} on {}{}", step.kernel, step.backend, why), step.seconds,
                 step.reason.empty() ? "" : "off the device");
    total += step.seconds;
  }
  page.add_fact("Time", total, "seconds");
  page.add_fact("Steps", static_cast<double>(profile.steps.size()), "count");
  page.add_fact("Arena", static_cast<double>(profile.arena_bytes), "bytes");
  return page.html();
}

std::string to_html(const Model& source, const QuantizeReport& report) {
  Page page(source, "Harm", "error");
  for (const LayerHarm& layer : report.layers) {
    std::string operators;
    for (const Layer& part : layer.layers) operators += (operators.empty() ? "" : " + ") + part.op;
    page.add_row(layer.layers, operators, layer.harm, layer.kept_float ? "kept float" : "");
  }
  page.add_fact("Size before", static_cast<double>(report.float_bytes), "bytes");
  page.add_fact("Size after", static_cast<double>(report.bytes), "bytes");
  page.add_fact("Time before", report.float_seconds, "seconds");
  page.add_fact("Time after", report.seconds, "seconds");
  for (const OutputAccuracy& output : report.outputs) {
    page.add_fact("Error of " + output.name, output.error, "error");
  }
  if (report.meets_max_error) {
    page.add_note(*report.meets_max_error ? "The error is within its budget."
                                          : "The error is over its budget.");
  }
  for (const std::string& note : report.notes) page.add_note(note);
  return page.html();
}

}  // namespace twite

// A model in Graphviz's language.
#include "explain/diagram.h"
#include "twite/pages.h"

namespace twite {
namespace {

using explain::Box;

constexpr size_t kMaxLineBytes = 60;

// Shows the text as messages do. Graphviz would take backslashes and ampersands for escapes.
std::string escaped(std::string_view text) {
  const std::string quoted = in_quotes(explain::shortened(text, kMaxLineBytes));
  std::string result;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && quoted[i + 1] == 'x') result += '\\';
    if (quoted[i] == '\\') result += quoted[i++];
    result += quoted[i];
    if (quoted[i] == '&') result += "amp;";
  }
  return result;
}

}  // namespace

std::string to_dot(const Model& model) {
  const explain::Diagram diagram(model);
  std::string text = "digraph model {\n  node [shape=box, fontname=\"sans-serif\", fontsize=10];\n";
  for (size_t index = 0; const Box& box : diagram.boxes()) {
    const char* style = box.kind == Box::Kind::kLayer     ? ""
                        : box.kind == Box::Kind::kBlocker ? ", style=filled, fillcolor=\"#ffb3b3\""
                                                          : ", style=rounded";
    text += formatted("  n{} [label=\"{}\\n{}\\n{}\"{}];\n", index, escaped(box.layer.op),
                      escaped(box.layer.name), box.type, style);
    for (const size_t source : box.sources) text += formatted("  n{} -> n{};\n", source, index);
    ++index;
  }
  return text + "}\n";
}

}  // namespace twite

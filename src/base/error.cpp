#include "twite/error.h"

#include <algorithm>

#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace twite {
namespace {

// The length of the well-formed UTF-8 sequence, for a printable non-ASCII character, that starts
// `text`; zero if there is none.
size_t printable_sequence(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((static_cast<uint8_t>(next) & 0xC0U) != 0x80) return 0;
    code = code << 6U | (static_cast<uint8_t>(next) & 0x3FU);
  }
  const uint32_t least = length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

}  // namespace

std::string detail::real_to_string(float value) { return fmt::format("{}", value); }
std::string detail::real_to_string(double value) { return fmt::format("{}", value); }

std::string detail::substitute(std::string_view pattern,
                               std::initializer_list<std::string> arguments) {
  std::string text;
  for (const std::string& argument : arguments) {
    const size_t place = pattern.find("{}");
    if (place == std::string_view::npos) break;
    text.append(pattern.substr(0, place)).append(argument);
    pattern.remove_prefix(place + 2);
  }
  text.append(pattern);
  return text;
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  const size_t plain = std::find_if_not(text.begin(), text.end(), is_plain) - text.begin();
  result.append(text.substr(0, plain));
  for (text.remove_prefix(plain); !text.empty();) {
    const char next = text[0];
    const size_t length = next >= ' ' && next <= '~' ? 1 : printable_sequence(text);
    if (next == '"' || next == '\\') result += '\\';
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(next));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result + '"';
}

void rethrow_within(std::string_view context) {
  try {
    throw;
  } catch (const Unsupported& error) {
    unsupported("{}: {}", context, error.what());
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(formatted("{}: {}", context, error.what()));
  } catch (const Cancelled& error) {
    throw Cancelled(formatted("{}: {}", context, error.what()));
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(formatted("{}: out of memory", context));
  }
}

}  // namespace twite

#include "server/web/exposition.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "broker/base/hash.h"
#include "server/web/figures.h"

namespace millrace::web {
namespace {

constexpr size_t max_label_size = 200;

/// The length of the UTF-8 character at the start, or 0 if there is none or it is an ASCII control.
size_t printable_length(View text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : uint8_t{0}; };
  if (byte(0) < 0x80) return byte(0) >= ' ' && byte(0) != 0x7f ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(byte(0)));
  if (length < 2 || length > 4) return 0;
  uint32_t code = byte(0) & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3fU);
  }
  constexpr std::array<uint32_t, 3> lowest{0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= lowest[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

Bytes label_value(View name) {
  Bytes value;
  for (View rest = name; !rest.empty();) {
    if (value.size() >= max_label_size) return fmt::format("{}\\~{:016x}", value, hash_bytes(name, 0));
    const size_t length = printable_length(rest);
    if (rest.front() == '\\') value += '\\';
    value += length > 0 ? Bytes{rest.substr(0, length)} : fmt::format("\\x{:02x}", static_cast<uint8_t>(rest.front()));
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return value;
}

Bytes Exposition::labels(std::initializer_list<std::pair<View, View>> names_and_values) {
  Bytes text;
  for (const auto& [name, value] : names_and_values) {
    const Bytes quoted = absl::StrReplaceAll(label_value(value), {{"\\", "\\\\"}, {"\"", "\\\""}});
    text += fmt::format("{}{}=\"{}\"", text.empty() ? "{" : ",", name, quoted);
  }
  return text + '}';
}

void Exposition::family(View name, View help) { start(name, help, name.ends_with("_total") ? "counter" : "gauge"); }

void Exposition::single(View name, View help, double value) {
  family(name, help);
  sample("", value);
}

void Exposition::histogram(View name, View help, const Histogram& times) {
  start(name, help, "histogram");
  for (const Duration end : bucket_ends()) {
    write("_bucket", labels({{"le", fmt::to_string(in_seconds(end))}}), static_cast<double>(times.count_up_to(end)));
  }
  write("_bucket", labels({{"le", "+Inf"}}), static_cast<double>(times.count()));
  write("_sum", "", in_seconds(times.sum()));
  write("_count", "", static_cast<double>(times.count()));
}

void Exposition::start(View name, View help, View type) {
  name_ = name;
  fmt::format_to(std::back_inserter(text_), "# HELP millrace_{0} {1}\n# TYPE millrace_{0} {2}\n", name, help, type);
}

void Exposition::write(View suffix, View labels, double value) {
  fmt::format_to(std::back_inserter(text_), "millrace_{}{}{} {}\n", name_, suffix, labels, value);
}

}  // namespace millrace::web

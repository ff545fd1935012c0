#include "server/web/api/json.h"

#include "broker/base/text.h"

namespace millrace::web {

Json bytes_json(View bytes, size_t max_size) {
  std::string text;
  text.reserve(std::min(bytes.size(), max_size));
  for (const char letter : bytes.substr(0, max_size)) {
    const auto code = static_cast<uint8_t>(letter);
    if (code >= 0x80) text += static_cast<char>(0xc0 | code >> 6);
    text += code < 0x80 ? letter : static_cast<char>(0x80 | (code & 0x3f));
  }
  if (bytes.size() <= max_size) return text;
  return {{"start", std::move(text)}, {"size", bytes.size()}};
}

std::optional<Bytes> whole_bytes(const Json& json) {
  if (!json.is_string()) return std::nullopt;
  Bytes bytes;
  const auto& text = json.get_ref<const std::string&>();
  for (size_t i = 0; i < text.size(); ++i) {
    const auto code = static_cast<uint8_t>(text[i]);
    bytes += code < 0x80 ? text[i] : static_cast<char>(code << 6 | (text[++i] & 0x3f));
  }
  return bytes;
}

void JsonReply::real(double value) { bulk(DoubleText{value}.view()); }

void JsonReply::bulk(View bytes) {
  if (!is_kept()) {
    add(nullptr);
    return;
  }
  const size_t size = std::min({bytes.size(), bounds_.string_size, std::max(bounds_.total_size, least_string_size)});
  bounds_.total_size -= std::min(size, bounds_.total_size);
  add(bytes_json(bytes, size));
}

bool JsonReply::is_kept() const {
  if (open_.empty()) return true;
  const Aggregate& parent = open_.back();
  return parent.json.is_object() || parent.json.size() < bounds_.elements || parent.left <= last_elements;
}

void JsonReply::open(Json empty, size_t size) {
  if (size == 0) {
    add(std::move(empty));
  } else {
    open_.push_back({std::move(empty), size, {}});
  }
}

void JsonReply::add(Json value) {
  while (!open_.empty()) {
    Aggregate& parent = open_.back();
    if (parent.json.is_array()) {
      if (is_kept()) parent.json.push_back(std::move(value));
    } else if (parent.left % 2 == 0) {
      parent.name = value.is_string() ? value.get<Bytes>() : value.dump();
    } else {
      parent.json[parent.name] = std::move(value);
    }
    if (--parent.left > 0) return;
    value = std::move(parent.json);
    open_.pop_back();
  }
  result_ = std::move(value);
}

}  // namespace millrace::web

#include "persistence/rdb/aof.h"

#include <fmt/format.h>

#include "broker/base/text.h"

namespace millrace::rdb {
namespace {

struct ListedFile {
  View name;
  View type;

  // A line is names and values in turn, in any order.
  static ListedFile of(std::span<const View> words) {
    ListedFile file;
    for (size_t i = 0; i + 1 < words.size(); i += 2) {
      if (words[i] == "file") file.name = words[i + 1];
      if (words[i] == "type") file.type = words[i + 1];
    }
    if (words.size() % 2 != 0 || file.name.empty()) throw ProtocolError{"a line names no file"};
    if (file.name.find_first_of(View{"/\0", 2}) != View::npos) throw ProtocolError{"a file lies in another folder"};
    if (file.type != "b" && file.type != "i" && file.type != "h") throw ProtocolError{"unknown type of file"};
    return file;
  }
};

[[noreturn]] void reject_at(size_t offset, View file, View fault) {
  throw BadFile{fmt::format("is damaged at offset {} of {}: {}", offset, file.size(), fault)};
}

// Returns the size of the comment or command at the front, or 0 if it is cut short. A comment has no words.
size_t parse_line(View rest, RequestParser& parser, const RequestLimits& limits, std::span<const View>& words) {
  words = {};
  if (rest.front() == '#') return rest.find('\n') + 1;
  const size_t size = parser.parse(rest, limits);
  words = parser.words();
  return size;
}

}  // namespace

std::vector<Bytes> read_aof_manifest(View text) {
  std::vector<Bytes> names;
  RequestParser parser;  // Names are quoted as the words of an inline request are.
  bool has_base = false;
  size_t offset = 0;
  try {
    for (size_t size = 0; offset < text.size(); offset += size) {
      std::span<const View> words;
      size = parse_line(text.substr(offset), parser, {}, words);
      if (size == 0) throw ProtocolError{"the last line is cut short"};
      if (words.empty()) continue;
      const auto [name, type] = ListedFile::of(words);
      if (type == "b" && std::exchange(has_base, true)) throw ProtocolError{"there are two base files"};
      // The rest are history, which the base has replaced.
      if (type != "h") names.emplace(type == "b" ? names.begin() : names.end(), name);
    }
  } catch (const ProtocolError& error) {
    reject_at(offset, text, error.what());
  }
  if (names.empty()) reject_at(offset, text, "it names no file");
  return names;
}

size_t read_commands(View file, size_t start, const RequestLimits& limits,
                     absl::FunctionRef<void(std::span<const View>, size_t)> visit) {
  RequestParser parser;
  size_t whole = start;
  bool is_in_transaction = false;
  for (size_t offset = start; offset < file.size();) {
    if (file[offset] != '*' && file[offset] != '#') reject_at(offset, file, "no command starts there");
    std::span<const View> words;
    try {
      const size_t size = parse_line(file.substr(offset), parser, limits, words);
      if (size == 0) break;
      offset += size;
    } catch (const ProtocolError& error) {
      reject_at(offset, file, fmt::format("the command that starts there is unsound ({})", error.what()));
    }
    if (!words.empty()) {
      is_in_transaction = is_in_transaction ? !is_keyword(words[0], "EXEC") : is_keyword(words[0], "MULTI");
      visit(words, offset);
    }
    if (!is_in_transaction) whole = offset;
  }
  return whole;
}

}  // namespace millrace::rdb

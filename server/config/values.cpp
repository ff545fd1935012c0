#include "server/config/values.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "broker/base/text.h"
#include "pubsub/notifier.h"
#include "server/config/settings.h"

namespace millrace::server {
namespace {

struct Unit {
  View suffix;
  size_t bytes;
};

// In the order in which Size::spell prefers them.
constexpr std::array<Unit, 8> units{
    {{"gb", gib}, {"mb", mib}, {"kb", kib}, {"", 1}, {"b", 1}, {"k", 1'000}, {"m", 1'000'000}, {"g", 1'000'000'000}}};

// Debian's Abseil has a string_view of its own.
absl::string_view to_absl(View text) { return {text.data(), text.size()}; }

bool same_word(View a, View b) { return absl::EqualsIgnoreCase(to_absl(a), to_absl(b)); }

// The system would silently read such text only up to the NUL.
bool has_nul(View text) { return text.find('\0') != View::npos; }

std::string describe_bounds(const Count& bounds, std::string (*spell)(size_t)) {
  if (bounds.max == unbounded) return fmt::format("of {} or more", spell(bounds.min));
  return fmt::format("from {} to {}", spell(bounds.min), spell(bounds.max));
}

std::string complain_of_bounds(const Count& bounds) {
  return fmt::format("argument must be between {} and {} inclusive", bounds.min, bounds.max);
}

std::vector<std::string> words_of(View text) {
  return absl::StrSplit(to_absl(text), absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

std::optional<std::string> canonical_address(const std::string& word) {
  if (same_word(word, "localhost")) return "127.0.0.1";
  if (word == "*") return "0.0.0.0";
  if (word == "::*") return "::";
  const int family = word.find(':') == std::string::npos ? AF_INET : AF_INET6;
  in6_addr binary{};
  if (has_nul(word) || inet_pton(family, word.c_str(), &binary) != 1) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, &binary, text.data(), text.size());
}

}  // namespace

std::string Count::allowed() const { return "a whole number " + describe_bounds(*this, print); }

std::optional<size_t> Count::parse(View text) const {
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || end != text.end() || count < min || count > max) return std::nullopt;
  return count;
}

std::string Count::complain(View text) const {
  return Integer::parse(text) ? complain_of_bounds(*this) : Integer::complain(text);
}

std::optional<std::optional<uint16_t>> PortOrOff::parse(View text) {
  if (is_keyword(text, "OFF")) return std::make_optional<std::optional<uint16_t>>();
  const auto port = Count{.max = UINT16_MAX}.parse(text);
  if (!port) return std::nullopt;
  return std::optional{static_cast<uint16_t>(*port)};
}

std::optional<uint32_t> FileMode::parse(View text) {
  constexpr int octal = 8;
  uint32_t mode = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), mode, octal);
  if (error != std::errc{} || end != text.end() || mode < 0100 || mode > 0777) return std::nullopt;
  return mode;
}

std::string FileMode::print(uint32_t mode) { return fmt::format("{:o}", mode); }

std::optional<TlsVersions> TlsProtocols::parse(View text) {
  std::optional<TlsVersions> versions;
  for (const std::string& word : words_of(text)) {
    const bool is_1_2 = same_word(word, "TLSv1.2");
    if (!is_1_2 && !same_word(word, "TLSv1.3")) return std::nullopt;
    const TlsVersions named = is_1_2 ? TlsVersions::only_1_2 : TlsVersions::only_1_3;
    versions = versions.value_or(named) == named ? named : TlsVersions::from_1_2;
  }
  return versions;
}

std::string TlsProtocols::print(TlsVersions versions) {
  return Keyword{"TLSv1.2 TLSv1.3", "TLSv1.2", "TLSv1.3"}.print(versions);
}

std::optional<int64_t> Integer::parse(View text) { return parse_integer(text); }

std::string Size::allowed() const {
  return fmt::format("a size {}, as a whole number of bytes, k, kb, m, mb, g or gb", describe_bounds(*this, spell));
}

std::optional<size_t> Size::parse(View text) const {
  const View digits = text.substr(0, text.find_first_not_of("0123456789"));
  const View suffix = text.substr(digits.size());
  for (const Unit& unit : units) {
    if (!same_word(suffix, unit.suffix)) continue;
    const auto count = Count{.max = max / unit.bytes}.parse(digits);
    if (count && *count * unit.bytes >= min) return *count * unit.bytes;
  }
  return std::nullopt;
}

std::string Size::spell(size_t bytes) {
  if (bytes == 0) return "0";
  const Unit& unit = *std::ranges::find_if(units, [&](const Unit& each) { return bytes % each.bytes == 0; });
  return fmt::format("{}{}", bytes / unit.bytes, unit.suffix);
}

std::string Size::complain(View text) const {
  return Size{}.parse(text) ? complain_of_bounds(*this) : "argument must be a memory value";
}

std::optional<size_t> SizeOrAuto::parse(View text) const {
  return is_keyword(text, "AUTO") ? Settings::automatic : Size::parse(text);
}

std::string SizeOrAuto::print(size_t bytes) { return bytes == Settings::automatic ? "auto" : Size::print(bytes); }

std::string SizeOrAuto::spell(size_t bytes) { return bytes == Settings::automatic ? "auto" : Size::spell(bytes); }

std::string Keyword::allowed() const {
  return fmt::format("{} or {}", fmt::join(words_.begin(), words_.end() - 1, ", "), words_.back());
}

std::optional<size_t> Keyword::parse(View text) const {
  const auto word = std::ranges::find_if(words_, [&](View each) { return same_word(each, text); });
  if (word == words_.end()) return std::nullopt;
  return word - words_.begin();
}

std::string Keyword::complain(View /*text*/) const {
  return fmt::format("argument(s) must be one of the following: {}", fmt::join(words_, ", "));
}

std::optional<View> Only::parse(View text) const {
  if (!same_word(text, value)) return std::nullopt;
  return value;
}

std::string EventLetters::allowed() { return fmt::format("any of the letters `{}`", pubsub::EventSelection::letters); }

std::optional<std::string> EventLetters::parse(View text) {
  const auto selection = pubsub::EventSelection::parse(text);
  if (!selection) return std::nullopt;
  return selection->print();
}

std::string EventLetters::complain(View /*text*/) {
  return fmt::format("Invalid event class character. Use '{}'.", pubsub::EventSelection::letters);
}

std::optional<std::string> Path::parse(View text) {
  if (text.empty() || has_nul(text)) return std::nullopt;
  return std::string{text};
}

std::string Path::print(const std::string& path) {
  std::error_code error;
  const auto absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute.lexically_normal().string();
}

std::string PathOrNone::allowed() const {
  return longest == SIZE_MAX ? Path::allowed() : fmt::format("a path of at most {} bytes", longest);
}

std::optional<std::string> PathOrNone::parse(View text) const {
  if (text.size() > longest || has_nul(text)) return std::nullopt;
  return std::string{text};
}

std::optional<std::vector<std::string>> Addresses::parse(View text) {
  const std::vector<std::string> words = words_of(text);
  if (words.empty()) return std::nullopt;
  std::vector<std::string> addresses;
  for (const std::string& word : words) {
    const bool is_optional = word.starts_with('-');
    auto address = canonical_address(word.substr(is_optional ? 1 : 0));
    if (!address) return std::nullopt;
    if (is_optional) address->insert(0, "-");
    if (std::ranges::find(addresses, *address) == addresses.end()) addresses.push_back(*address);
  }
  return addresses;
}

std::string Addresses::print(const std::vector<std::string>& addresses) {
  return fmt::to_string(fmt::join(addresses, " "));
}

bool is_loopback(View address) {
  if (address.starts_with('-')) address.remove_prefix(1);
  return address.starts_with("127.") || address == "::1" || address.starts_with("::ffff:127.");
}

}  // namespace millrace::server

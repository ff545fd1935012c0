#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "broker/base/bytes.h"
#include "broker/net/tls.h"

// The kinds of value that a setting can take. In each, `allowed` completes the sentence "x must be ...", `parse`
// returns nothing for text that is not allowed, and `print` gives what CONFIG GET shows. A kind that people write
// differently from that also has `spell`, and one for which Redis has its own refusals has `complain`.

namespace millrace::server {

/// What flags and files must know about a kind. Every form can be written as text.
enum class Form : uint8_t { text, secret, number, boolean, list };

constexpr size_t unbounded = std::numeric_limits<int64_t>::max();

struct Count {
  static constexpr Form form = Form::number;
  size_t min = 0;
  size_t max = unbounded;

  std::string allowed() const;
  std::optional<size_t> parse(View text) const;
  static std::string print(size_t count) { return std::to_string(count); }
  std::string complain(View text) const;
};

/// A TCP port, or `off`.
struct PortOrOff {
  static constexpr Form form = Form::number;

  static std::string allowed() { return "a whole number from 0 to 65535, or off"; }
  static std::optional<std::optional<uint16_t>> parse(View text);
  static std::string print(std::optional<uint16_t> port) { return port ? std::to_string(*port) : "off"; }
};

/// A file's mode, as for chmod.
struct FileMode {
  static constexpr Form form = Form::text;  // As a number, TOML's 0o660 would come here as 432.

  static std::string allowed() { return R"(three octal digits, such as "660")"; }
  static std::optional<uint32_t> parse(View text);
  static std::string print(uint32_t mode);
};

struct TlsProtocols {
  static constexpr Form form = Form::list;

  static std::string allowed() { return "TLSv1.2, TLSv1.3 or both"; }
  static std::optional<TlsVersions> parse(View text);
  static std::string print(TlsVersions versions);
};

struct Integer {
  static constexpr Form form = Form::number;

  static std::string allowed() { return "a whole number"; }
  static std::optional<int64_t> parse(View text);
  static std::string print(int64_t number) { return std::to_string(number); }
  static std::string complain(View /*text*/) { return "argument couldn't be parsed into an integer"; }
};

/// Bytes, with Redis's units: k, m and g are powers of 1000; kb, mb and gb are powers of 1024.
struct Size : Count {
  std::string allowed() const;
  std::optional<size_t> parse(View text) const;
  static std::string spell(size_t bytes);
  std::string complain(View text) const;
};

/// A size, or `auto` for `Settings::automatic`.
struct SizeOrAuto : Size {
  std::string allowed() const { return "auto, or " + Size::allowed(); }
  std::optional<size_t> parse(View text) const;
  static std::string print(size_t bytes);
  static std::string spell(size_t bytes);
};

/// One of a few words, in any letter case. The words are in the order of the values that they stand for.
class Keyword {
 public:
  static constexpr Form form = Form::text;

  Keyword(std::initializer_list<View> words) : words_{words} {}

  std::string allowed() const;
  std::optional<size_t> parse(View text) const;
  std::string print(auto value) const { return std::string{words_.at(static_cast<size_t>(value))}; }
  std::string complain(View text) const;

 private:
  std::vector<View> words_;
};

inline Keyword eviction_policies() {
  return {"noeviction",   "allkeys-lru",  "allkeys-lfu",     "allkeys-random",
          "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"};
}

struct YesNo : Keyword {
  static constexpr Form form = Form::boolean;

  YesNo() : Keyword{"no", "yes"} {}

  static std::string complain(View /*text*/) { return "argument must be 'yes' or 'no'"; }
};

/// The one value of a setting of Redis that is true of Millrace.
struct Only {
  static constexpr Form form = Form::number;  // So that a file may say 0 without quotes.
  View value;

  std::string allowed() const { return value.empty() ? "empty" : std::string{value}; }
  std::optional<View> parse(View text) const;
  static std::string print(View value) { return std::string{value}; }
};

struct EventLetters {
  static constexpr Form form = Form::text;

  static std::string allowed();
  static std::optional<std::string> parse(View text);
  static std::string print(const std::string& letters) { return letters; }
  static std::string complain(View text);
};

struct Path {
  static constexpr Form form = Form::text;

  static std::string allowed() { return "a path"; }
  static std::optional<std::string> parse(View text);
  static std::string print(const std::string& path);
  static std::string spell(const std::string& path) { return path; }
};

/// A path, or nothing.
struct PathOrNone : Path {
  size_t longest = SIZE_MAX;

  std::string allowed() const;
  std::optional<std::string> parse(View text) const;
  static std::string print(const std::string& path) { return path; }
};

struct Password {
  static constexpr Form form = Form::secret;

  static std::string allowed() { return "text"; }
  static std::optional<std::string> parse(View text) { return std::string{text}; }
  static std::string print(const std::string& /*password*/) { return {}; }
};

/// IP addresses with spaces between them.
struct Addresses {
  static constexpr Form form = Form::list;

  static std::string allowed() {
    return "one or more IP addresses, localhost, * (all IPv4) or ::* (all IPv6), each with a - in front if it may be "
           "absent";
  }
  static std::optional<std::vector<std::string>> parse(View text);
  static std::string print(const std::vector<std::string>& addresses);
};

/// Whether only this machine can reach `address`, which is one that Addresses::parse returned.
bool is_loopback(View address);

}  // namespace millrace::server

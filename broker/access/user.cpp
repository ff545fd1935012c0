#include "broker/access/user.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

#include "broker/access/words.h"
#include "broker/base/text.h"

namespace millrace::access {
namespace {

constexpr size_t password_hash_size = size_t{2} * SHA256_DIGEST_LENGTH;
constexpr View password_sigils = "><#!";

Bytes hash_password(View password) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(password.data()), password.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

bool is_password_rule(View rule) { return !rule.empty() && password_sigils.find(rule.front()) != View::npos; }

// What is no rule may be a password that lacks its `>`, and whatever follows a password may be the rest of one.
Bytes name_rule(Words rules, size_t index) {
  constexpr size_t max_size = 128;
  const View rule = rules[index];
  const bool is_safe = !rule.empty() && View{"+-~%&"}.find(rule.front()) != View::npos && is_one_word(rule) &&
                       (index == 0 || !is_password_rule(rules[index - 1]));
  return is_safe ? fmt::format("'{}'", rule.substr(0, max_size)) : fmt::format("number {}", index + 1);
}

// The rules of a selector may come as one word or as several. Leaves `index` at the last.
Selector take_selector(Words rules, size_t& index, const Registry& registry) {
  Bytes text;
  for (size_t next = index; !text.ends_with(')'); ++next) {
    if (next == rules.size()) throw BadRule{"Unmatched parenthesis in acl selector"};
    append_word(text, rules[next]);
    if (text.ends_with(')')) index = next;
  }
  Selector selector;
  for (const View rule : split_words(View{text}.substr(1, text.size() - 2))) {
    // In a file it would end the selector.
    if (rule.ends_with(')')) throw BadRule{"Syntax error"};
    selector.apply(rule, registry);
  }
  return selector;
}

}  // namespace

void User::apply(Words rules, const Registry& registry) {
  for (size_t i = 0; i < rules.size(); ++i) {
    try {
      if (rules[i].starts_with('(')) {
        selectors_.push_back(take_selector(rules, i, registry));
      } else {
        apply_rule(rules[i], registry);
      }
    } catch (const BadRule& error) {
      throw BadRule{fmt::format("modifier {}: {}", name_rule(rules, i), error.what())};
    }
  }
  unrestricted_ = std::ranges::any_of(selectors_, &Selector::is_unrestricted);
}

void User::apply_rule(View rule, const Registry& registry) {
  // RESTORE always checks its payload in full.
  if (rule.empty() || is_keyword(rule, "SANITIZE-PAYLOAD") || is_keyword(rule, "SKIP-SANITIZE-PAYLOAD")) return;
  if (is_keyword(rule, "ON") || is_keyword(rule, "OFF")) {
    enabled_ = is_keyword(rule, "ON");
  } else if (is_keyword(rule, "NOPASS") || is_keyword(rule, "RESETPASS")) {
    any_password_ = is_keyword(rule, "NOPASS");
    password_hashes_.clear();
  } else if (is_keyword(rule, "RESET")) {
    *this = User{name_};
  } else if (is_keyword(rule, "CLEARSELECTORS")) {
    selectors_.resize(1);
  } else if (is_password_rule(rule)) {
    apply_password_rule(rule);
  } else {
    selectors_.front().apply(rule, registry);
  }
}

void User::apply_password_rule(View rule) {
  const char sigil = rule.front();
  const View text = rule.substr(1);
  if (text.size() > max_password_size) throw BadRule{fmt::format("A password may have {} bytes", max_password_size)};
  const Bytes hash = sigil == '>' || sigil == '<' ? hash_password(text) : Bytes{text};
  if (hash.size() != password_hash_size || hash.find_first_not_of("0123456789abcdef") != Bytes::npos) {
    throw BadRule{"The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"};
  }
  if (sigil == '>' || sigil == '#') {
    if (std::ranges::count(password_hashes_, hash) == 0) password_hashes_.push_back(hash);
    any_password_ = false;
  } else if (std::erase(password_hashes_, hash) == 0) {
    throw BadRule{"The password you are trying to remove from the user does not exist"};
  }
}

bool User::has_password(View guess) const {
  const Bytes hash = hash_password(guess);
  bool matches = any_password_;
  for (const Bytes& known : password_hashes_) matches |= CRYPTO_memcmp(known.data(), hash.data(), hash.size()) == 0;
  return matches;
}

bool User::may_run(const Command& command) const {
  return std::ranges::any_of(selectors_, [&](const Selector& selector) { return selector.allows(command, {}); });
}

bool User::may_use(const KeyUse& use) const {
  return std::ranges::any_of(selectors_, [&](const Selector& selector) { return selector.allows(use); });
}

std::vector<View> User::flags() const {
  std::vector<View> flags{enabled_ ? "on" : "off"};
  if (any_password_) flags.emplace_back("nopass");
  flags.emplace_back("sanitize-payload");
  return flags;
}

Bytes User::describe() const {
  Bytes line = "user " + name_;
  for (const View flag : flags()) append_word(line, flag);
  for (const Bytes& hash : password_hashes_) append_word(line, '#' + hash);
  append_word(line, selectors_.front().describe());
  for (const Selector& selector : std::span{selectors_}.subspan(1)) append_word(line, '(' + selector.describe() + ')');
  return line;
}

void check_user_name(View name) {
  if (!is_one_word(name)) throw BadRule{"Usernames can't contain spaces or null characters"};
  if (name.empty() || is_password_rule(name)) throw BadRule{"A username must come before the rules"};
}

}  // namespace millrace::access

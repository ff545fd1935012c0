#include "broker/commands/registry.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

namespace millrace {
namespace {

constexpr size_t max_id_size = 48;
constexpr size_t max_quoted_size = 128;

View last_word(View name) { return name.substr(name.rfind(' ') + 1); }

void derive_from_signature(Command& command, std::span<const Shape> shapes) {
  int words = command.parent ? 2 : 1;
  int total = words;
  for (const Shape& shape : shapes) total += shape.words;

  bool variable = false;
  Access access = Access::none;
  Flags& flags = command.declaration.flags;
  for (const Shape& shape : shapes) {
    access = std::max(access, shape.access);
    if (shape.access != Access::none && (shape.movable || variable)) {
      flags = flags | Flags::movable_keys;
    } else if (shape.access != Access::none) {
      if (command.keys.first == 0) command.keys.first = words;
      command.keys.last = shape.variable ? -1 - (total - words - shape.words) : words;
      command.keys.step = shape.variable ? std::max(shape.words, 1) : 1;
    }
    words += shape.words;
    variable = variable || shape.variable;
  }
  command.arity = variable ? -total : total;
  if (access == Access::write) flags = flags | Flags::write;
  if (access == Access::read && !command.has(Flags::write)) flags = flags | Flags::readonly;
}

void help(Call& call) {
  const Command& container = *call.command.parent;
  call.reply.array(1 + container.subcommands.size() * 2);
  call.reply.status(
      fmt::format("{} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:", container.declaration.name));
  for (const Command* subcommand : container.subcommands) {
    const Declaration& declaration = subcommand->declaration;
    call.reply.status(
        fmt::format("{}{}{}", last_word(declaration.name), declaration.args.empty() ? "" : " ", declaration.args));
    call.reply.status(fmt::format("    {}", declaration.summary));
  }
}

// A whole line that is sent as one word may go on to a password.
View first_word(View text) { return text.substr(0, std::min(text.find(' '), max_quoted_size)); }

// One letter more, fewer or other, or the same letters in another order.
bool is_typo_of(View word, View name) {
  const Bytes typed = absl::AsciiStrToUpper({word.data(), word.size()});
  const auto front = static_cast<size_t>(std::ranges::mismatch(typed, name).in1 - typed.begin());
  const auto back = static_cast<size_t>(std::mismatch(typed.rbegin(), typed.rend(), name.rbegin(), name.rend()).first -
                                        typed.rbegin());
  return front + back + 1 >= std::max(typed.size(), name.size()) || std::ranges::is_permutation(typed, name);
}

// Errors end up in clients' logs, and nothing declares which arguments of an unknown command are secret.
bool may_hold_password(Words words) {
  constexpr std::array<View, 6> names{"AUTH", "HELLO", "ACL", "CONFIG", "MIGRATE", "SENTINEL"};
  return std::ranges::any_of(names, [&](View name) { return is_typo_of(first_word(words[0]), name); }) ||
         std::ranges::any_of(words, [](View word) {
           return is_keyword(word, "AUTH") || is_keyword(word, "SETUSER") || is_keyword(word, "REQUIREPASS");
         });
}

[[noreturn]] void refuse_unknown(Words words) {
  if (may_hold_password(words)) refuse(fmt::format("ERR unknown command '{}'", first_word(words[0])));
  Bytes quoted;
  for (const View word : words.subspan(1)) {
    if (quoted.size() >= max_quoted_size) break;
    quoted += fmt::format("'{}' ", word.substr(0, max_quoted_size - quoted.size()));
  }
  refuse(fmt::format("ERR unknown command '{}'{}{}", words[0].substr(0, max_quoted_size),
                     quoted.empty() ? "" : ", with args beginning with: ", quoted));
}

const Command& find_subcommand(const Command& container, View word) {
  for (const Command* subcommand : container.subcommands) {
    if (is_keyword(word, last_word(subcommand->declaration.name))) return *subcommand;
  }
  refuse(fmt::format("ERR unknown subcommand '{}'. Try {} HELP.", first_word(word), container.declaration.name));
}

}  // namespace

struct Registry::Index {
  absl::flat_hash_map<Bytes, Command*> by_id;
  std::deque<Bytes> help_names;
};

Registry::Registry() : index_{std::make_unique<Index>()} {}
Registry::~Registry() = default;

void Registry::Group::add_container(View name, View summary) const {
  constexpr Shape subcommand{.variable = true};
  registry_.add({.declaration = {.name = name, .args = "subcommand", .summary = summary},
                 .group = name_,
                 .categories = categories_},
                {&subcommand, 1});
}

void Registry::add(Command command, std::span<const Shape> shapes) {
  command.id = absl::AsciiStrToLower(Bytes{command.declaration.name});
  std::ranges::replace(command.id, ' ', '|');
  Command* parent = nullptr;
  if (const size_t bar = command.id.find('|'); bar != Bytes::npos) parent = index_->by_id.at(command.id.substr(0, bar));
  command.parent = parent;
  command.number = commands_.size();
  derive_from_signature(command, shapes);

  Command& added = commands_.emplace_back(std::move(command));
  if (!index_->by_id.emplace(added.id, &added).second) throw std::logic_error{added.id + " is declared twice"};
  if (parent == nullptr) return;
  parent->subcommands.push_back(&added);
  if (parent->subcommands.size() == 1) {
    const View name = index_->help_names.emplace_back(fmt::format("{} HELP", parent->declaration.name));
    group(parent->group)
        .in_categories(parent->categories)
        .add<help>({.name = name, .summary = "Lists the subcommands."});
  }
}

const Command* Registry::find(View id) const {
  if (id.size() > max_id_size) return nullptr;
  std::array<char, max_id_size> lower;
  std::ranges::transform(id, lower.begin(), [](char letter) { return absl::ascii_tolower(letter); });
  const auto found = index_->by_id.find(absl::string_view{lower.data(), id.size()});
  return found == index_->by_id.end() ? nullptr : found->second;
}

const Command& Registry::identify(Words words) const {
  // A pipeline tends to repeat one command.
  if (last_found_ == nullptr || !is_keyword(words[0], last_found_->declaration.name)) {
    const Command* found = find(words[0]);
    if (found == nullptr || found->parent != nullptr) refuse_unknown(words);
    last_found_ = found;
  }
  const Command* command = last_found_;
  if (!command->subcommands.empty() && words.size() > 1) command = &find_subcommand(*command, words[1]);
  return *command;
}

const Command& Registry::resolve(Words words) const {
  const Command& command = identify(words);
  if (!command.accepts(words.size())) refuse_arity(command.id);
  return command;
}

}  // namespace millrace

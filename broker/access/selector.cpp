#include "broker/access/selector.h"

#include "broker/access/categories.h"
#include "broker/access/words.h"
#include "broker/base/glob.h"
#include "broker/commands/registry.h"

namespace millrace::access {
namespace {

[[noreturn]] void refuse_rule_syntax() { throw BadRule{"Syntax error"}; }
[[noreturn]] void refuse_rule_name() { throw BadRule{"Unknown command or category name in ACL"}; }

}  // namespace

void Selector::apply(View rule, const Registry& registry) {
  if (rule.empty() || !is_one_word(rule)) refuse_rule_syntax();
  if (is_keyword(rule, "ALLKEYS") || rule == "~*" || is_keyword(rule, "RESETKEYS")) {
    all_keys_ = !is_keyword(rule, "RESETKEYS");
    keys_.clear();
  } else if (is_keyword(rule, "ALLCHANNELS") || rule == "&*" || is_keyword(rule, "RESETCHANNELS")) {
    all_channels_ = !is_keyword(rule, "RESETCHANNELS");
    channels_.clear();
  } else if (is_keyword(rule, "ALLCOMMANDS") || is_keyword(rule, "+@ALL")) {
    allow_all_commands(true);
  } else if (is_keyword(rule, "NOCOMMANDS") || is_keyword(rule, "-@ALL")) {
    allow_all_commands(false);
  } else if (rule.front() == '~' || rule.front() == '%') {
    add_keys(rule);
  } else if (rule.front() == '&') {
    add_channels(rule.substr(1));
  } else if (rule.front() == '+' || rule.front() == '-') {
    change_commands(lowered(rule), registry);
  } else {
    refuse_rule_syntax();
  }
}

void Selector::add_keys(View rule) {
  if (all_keys_) {
    throw BadRule{
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. Try "
        "'resetkeys' to start with an empty list of patterns"};
  }
  const size_t tilde = rule.find('~');
  if (tilde == View::npos) refuse_rule_syntax();
  const Bytes rights = tilde == 0 ? "rw" : lowered(rule.substr(1, tilde - 1));
  if (rights != "r" && rights != "w" && rights != "rw" && rights != "wr") refuse_rule_syntax();

  const View glob = rule.substr(tilde + 1);
  auto pattern = std::ranges::find(keys_, glob, &KeyPattern::glob);
  if (pattern == keys_.end()) pattern = keys_.insert(pattern, {Bytes{glob}, false, false});
  pattern->read = pattern->read || rights != "w";
  pattern->write = pattern->write || rights != "r";
  // It is described as `~*`, which no pattern may follow.
  if (glob == "*" && pattern->read && pattern->write) {
    all_keys_ = true;
    keys_.clear();
  }
}

void Selector::add_channels(View glob) {
  if (all_channels_) {
    throw BadRule{
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. "
        "Try 'resetchannels' to start with an empty list of channels"};
  }
  if (std::ranges::find(channels_, glob) == channels_.end()) channels_.emplace_back(glob);
}

void Selector::allow_all_commands(bool allowed) {
  starts_from_all_ = allowed;
  command_rules_.clear();
  commands_.clear();
  first_arguments_.clear();
}

void Selector::change_commands(View rule, const Registry& registry) {
  const bool allowed = rule.front() == '+';
  const View name = rule.substr(1);
  commands_.resize(registry.commands().size(), starts_from_all_);
  if (name.starts_with('@')) {
    if (std::ranges::count(all_categories(registry), name.substr(1)) == 0) refuse_rule_name();
    for (const Command& command : registry.commands()) {
      if (is_in_category(command, name.substr(1))) set(command, allowed);
    }
  } else if (const Command* command = registry.find(name)) {
    set(*command, allowed);
    for (const Command* subcommand : command->subcommands) set(*subcommand, allowed);
  } else if (!is_absent_command(name)) {
    const size_t bar = name.rfind('|');
    if (!allowed || bar == View::npos) refuse_rule_name();
    allow_first_argument(registry.find(name.substr(0, bar)), name.substr(bar + 1));
  }

  // An earlier rule on the same name, or on a part of it, no longer decides anything.
  std::erase_if(command_rules_, [&](View earlier) {
    return earlier.substr(1) == name || earlier.substr(1).starts_with(Bytes{name} + '|');
  });
  command_rules_.emplace_back(rule);
}

void Selector::allow_first_argument(const Command* command, View argument) {
  if (command == nullptr) refuse_rule_name();
  if (command->parent != nullptr) throw BadRule{"Allowing first-arg of a subcommand is not supported"};
  if (argument.empty()) refuse_rule_syntax();
  if (!command->subcommands.empty()) refuse_rule_name();
  first_arguments_.emplace_back(command, argument);
}

void Selector::set(const Command& command, bool allowed) {
  commands_[command.number] = allowed;
  std::erase_if(first_arguments_, [&](const auto& entry) { return entry.first == &command; });
}

bool Selector::is_unrestricted() const {
  return allows_all_names() && starts_from_all_ && std::ranges::count(commands_, false) == 0;
}

bool Selector::allows(const Command& command, Words words) const {
  if (command.has(Flags::before_auth) || (commands_.empty() ? starts_from_all_ : commands_[command.number]))
    return true;
  return words.size() > 1 && std::ranges::any_of(first_arguments_, [&](const auto& entry) {
           return entry.first == &command && entry.second == lowered(words[1]);
         });
}

bool Selector::allows(const KeyUse& use) const {
  if (use.need == Need::channel || use.need == Need::pattern) {
    // One pattern cannot be shown to lie within another, so it must be the same.
    return all_channels_ || std::ranges::any_of(channels_, [&](View glob) {
             return use.need == Need::pattern ? glob == use.name : glob_matches(glob, use.name);
           });
  }
  const bool reads = use.need != Need::write && use.need != Need::either;
  const bool writes = use.need == Need::write || use.need == Need::both;
  return all_keys_ || std::ranges::any_of(keys_, [&](const KeyPattern& pattern) {
           return (pattern.read || !reads) && (pattern.write || !writes) &&
                  (use.need == Need::every_key ? pattern.glob == "*" : glob_matches(pattern.glob, use.name));
         });
}

Bytes Selector::describe_commands() const {
  Bytes text = starts_from_all_ ? "+@all" : "-@all";
  for (const View rule : command_rules_) append_word(text, rule);
  return text;
}

Bytes Selector::describe_keys() const {
  Bytes text = all_keys_ ? "~*" : "";
  for (const auto& [glob, read, write] : keys_) {
    const Bytes rights = read ? "%R" : "%W";
    append_word(text, (read && write ? Bytes{} : rights) + '~' + glob);
  }
  return text;
}

Bytes Selector::describe_channels() const {
  Bytes text = all_channels_ ? "&*" : "";
  for (const Bytes& glob : channels_) append_word(text, '&' + glob);
  return text;
}

Bytes Selector::describe() const {
  Bytes text = describe_keys();
  if (!all_channels_) append_word(text, "resetchannels");
  append_word(text, describe_channels());
  append_word(text, describe_commands());
  return text;
}

}  // namespace millrace::access

#include <fmt/core.h>

#include "broker/base/glob.h"
#include "broker/base/text.h"
#include "server/admin/commands.h"
#include "server/broker.h"
#include "server/config/declaration.h"

namespace millrace::server {
namespace {

void config_get(Broker& broker, Reply& reply, Words patterns) {
  auto unmatched = list_settings(broker.settings());
  std::vector<std::pair<Bytes, Bytes>> matched;
  for (const View pattern : patterns) {
    const Bytes lowered = lower_case(pattern);
    const auto matches = [&](const auto& setting) { return glob_matches(lowered, setting.first); };
    for (const auto& setting : unmatched) {
      // A name that is given in full comes back as the client spelled it.
      if (matches(setting)) matched.emplace_back(lowered == setting.first ? pattern : setting.first, setting.second);
    }
    std::erase_if(unmatched, matches);
  }
  reply.map(matched.size());
  for (const auto& [name, value] : matched) {
    reply.bulk(name);
    reply.bulk(value);
  }
}

[[noreturn]] void refuse_change(View name, View reason) {
  refuse(fmt::format("ERR CONFIG SET failed (possibly related to argument '{}') - {}", name, reason));
}

bool names_secret(View word) {
  const Bytes name = lower_case(word);
  const Declaration* setting = find_declaration(name);
  return setting ? setting->form == Form::secret : name.ends_with("pass") || name.ends_with("auth");
}

// A word is safe if it names a setting, or is the value of one that is no secret. Anything else may be a password
// after a misspelt name, or a part of one that has spaces.
bool is_secret_in_config_set(Words words, size_t index) {
  const auto is_setting = [&](size_t at) { return find_declaration(lower_case(words[at])) != nullptr; };
  if (index < 2) return false;
  if (names_secret(words[index - 1])) return true;
  return !is_setting(index % 2 == 0 ? index : index - 1);
}

struct Assignment {
  static constexpr Shape shape{.words = 2};
  View name;
  View value;

  static Assignment parse(Arguments& arguments) { return {arguments.take(), arguments.take()}; }

  void apply(Settings& settings, bool may_be_secret) const {
    const Declaration* setting = find_declaration(lower_case(name));
    if (!setting)
      refuse(fmt::format("ERR Unknown option or number of arguments for CONFIG SET - '{}'",
                         may_be_secret ? "(redacted)" : name));
    const std::string before = setting->print(settings);
    const bool is_valid = setting->parse(settings, value);
    if (setting->change == Change::at_start && (!is_valid || setting->print(settings) != before)) {
      refuse_change(name, "can't set immutable config");
    }
    if (!is_valid) refuse_change(name, setting->complain(value));
    if (setting->change == Change::upward && parse_integer(setting->print(settings)) < parse_integer(before)) {
      refuse_change(name, "it can only be raised while the server runs");
    }
  }
};

Ok config_set(Broker& broker, const Many<Assignment>& assignments) {
  Settings settings = broker.settings();
  std::vector<Bytes> names;
  for (const Assignment& assignment : assignments) {
    Bytes name = lower_case(assignment.name);
    if (std::ranges::find(names, name) != names.end()) refuse_change(assignment.name, "duplicate parameter");
    assignment.apply(settings, std::ranges::any_of(names, names_secret));
    names.push_back(std::move(name));
  }
  // Even the same one counts, since ACL SETUSER may have given the default user others.
  const bool sets_password = std::ranges::count(names, "requirepass") > 0;
  // Setting one to the value that it has is how a client asks for the files to be read again.
  const bool concerns_tls = std::ranges::any_of(names, [](View name) { return name.starts_with("tls-"); });
  try {
    check_settings(settings);
    if (sets_password) broker.user_store().check_default_password(settings.requirepass);
    broker.environment().reconfigure(settings, concerns_tls);
  } catch (const ConfigError& error) {
    refuse_change(names.back(), error.what());
  }
  if (sets_password) broker.user_store().set_default_password(settings.requirepass);
  broker.reconfigure(std::move(settings));
  return {};
}

Ok config_resetstat(Broker& broker) {
  broker.reset_stats();
  return {};
}

}  // namespace

void declare_config(const Registry::Group& group, Broker& broker) {
  constexpr Flags flags = Flags::admin | Flags::no_script;
  group.add_container("CONFIG", "Inspects and changes the settings.");
  group.add<config_get>(
      {"CONFIG GET", "pattern [pattern ...]", "Gives the settings whose names match, but never the password.", flags},
      &broker);
  group.add<config_set>({"CONFIG SET",
                         "name value [name value ...]",
                         "Changes settings until the server stops: all of them, or none.",
                         flags,
                         {},
                         is_secret_in_config_set},
                        &broker);
  group.add<config_resetstat>({"CONFIG RESETSTAT", "", "Sets the counters of INFO to zero.", flags}, &broker);
}

}  // namespace millrace::server

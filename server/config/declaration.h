#pragma once

#include <functional>
#include <string>
#include <vector>

#include "broker/base/bytes.h"
#include "server/config/settings.h"
#include "server/config/values.h"

namespace millrace::server {

/// When a setting can be given a new value. One that is `upward` is live, but a client cannot lower it.
enum class Change : uint8_t { at_start, live, upward };

/// The group of the settings that are only accepted and given back.
constexpr View compatibility_group = "Accepted for Redis's sake";

/// One row of the table of settings, from which flags, file keys, help and listings derive.
struct Declaration {
  View name;
  View alias;  // Another name that Redis has for it, if any.
  View group;
  Change change;
  View help;
  Form form;
  std::string allowed;
  std::string default_value;
  /// Returns false, and changes nothing, if the text is not an allowed value.
  std::function<bool(Settings&, View)> parse;
  std::function<std::string(const Settings&)> print;
  /// The value as people write it.
  std::function<std::string(const Settings&)> spell;
  /// Whether a secret has a value.
  std::function<bool(const Settings&)> is_hidden = [](const Settings&) { return false; };
  /// Why `parse` refused the text, in the words of CONFIG SET.
  std::function<std::string(View)> complain;
};

const std::vector<Declaration>& declarations();

/// By name or alias. Null if there is none.
const Declaration* find_declaration(View name);

/// The setting that names a file to read `secret` from. Null if there is none.
const Declaration* file_for(const Declaration& secret);

/// Throws ConfigError, with the nearest valid name, if there is no such setting.
const Declaration& declaration_of(View name);

}  // namespace millrace::server

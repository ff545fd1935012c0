#pragma once

#include "server/config/settings.h"

// Every message is one line, whatever text of a user's it holds.
namespace millrace::server {

/// For a command that ends by itself: messages go to standard error after "millrace: ".
void start_plain_logging();

/// For the server: messages get a time and a level, and go where the settings say. Throws std::system_error.
void start_logging(const Settings& settings);

/// Makes the file at `path`, if that is not empty, the standard error. Throws std::system_error.
void open_log_file(const std::string& path);

}  // namespace millrace::server

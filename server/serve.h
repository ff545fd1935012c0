#pragma once

#include "server/config/settings.h"

namespace millrace::server {

/// The exit status for a mistake in the settings, which starting again will not cure.
constexpr int usage_error = 2;

/// Whether an error that ends the process may mean that the folder has lost what it had synced.
bool casts_doubt_on_data(const std::exception& error);

/// Runs the broker as this process, until it is told to stop or cannot go on safely. Gives the exit status.
int serve(Settings settings);

}  // namespace millrace::server

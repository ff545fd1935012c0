#pragma once

#include <cstdint>

// What the operator tells a tool that is at work.
namespace millrace::moving {

enum class Order : uint8_t { none, cut_over, cut_over_regardless };

/// From now on SIGINT, SIGTERM and SIGHUP ask the work to stop, and SIGUSR1 and SIGUSR2 give the orders above.
void listen_for_orders();

/// Throws if the work is to stop, so that what it has made is cleared away.
void stop_if_asked();

/// Whether this process is in the foreground of a terminal. Then Enter gives the order to cut over.
bool has_terminal();
/// Drops what has been typed so far.
void forget_typing();
Order take_order();

}  // namespace millrace::moving

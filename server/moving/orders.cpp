#include "server/moving/orders.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <stdexcept>

namespace millrace::moving {
namespace {

std::atomic<bool> is_asked_to_stop;
std::atomic<Order> given_order;

bool take_typed_line() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  std::array<char, 256> line{};
  return has_terminal() && ::poll(&input, 1, 0) > 0 && ::read(STDIN_FILENO, line.data(), line.size()) > 0;
}

}  // namespace

void listen_for_orders() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that nohup has turned off stays off.
    if (std::signal(number, [](int) { is_asked_to_stop = true; }) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  std::signal(SIGUSR1, [](int) { given_order = Order::cut_over; });
  std::signal(SIGUSR2, [](int) { given_order = Order::cut_over_regardless; });
  // Both would end the process where a failed write is enough.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void stop_if_asked() {
  if (is_asked_to_stop) throw std::runtime_error{"stopped by a signal"};
}

bool has_terminal() { return ::tcgetpgrp(STDIN_FILENO) == ::getpgrp(); }

void forget_typing() {
  while (take_typed_line()) continue;
}

Order take_order() { return take_typed_line() ? Order::cut_over : given_order.exchange(Order::none); }

}  // namespace millrace::moving

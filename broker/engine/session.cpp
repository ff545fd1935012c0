#include "broker/engine/session.h"

#include <fmt/core.h>

#include "broker/access/user.h"
#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"

namespace millrace {
namespace {

constexpr size_t min_read_size = 4 * kib;
// One read is one client's turn, so this bounds how long a deep pipeline holds the others.
constexpr size_t max_read_size = 256 * kib;

struct NoTransport final : Transport {
  void send(Output& /*output*/, size_t /*size*/) override {}
  bool has_hung_up() override { return false; }
  void close() override {}
} no_transport;

Bytes flags_of(const Session& session) {
  Bytes flags;
  if (session.is_monitor) flags += 'O';
  if (session.is_subscribed()) flags += 'P';
  if (session.transaction) flags += 'x';
  if (session.is_blocked() || session.is_held_by_pause()) flags += 'b';
  if (session.is_closing()) flags += 'c';
  if (session.no_evict) flags += 'e';
  if (session.no_touch) flags += 'T';
  return flags.empty() ? "N" : flags;
}

}  // namespace

Session::Session(Engine& engine, Transport& transport) : engine_{engine}, transport_{transport} {}
Session::Session(Engine& engine) : Session{engine, no_transport} {}
Session::~Session() = default;

void Session::end_transaction() {
  transaction.reset();
  watched.reset();
}

// The buffer follows what really arrives: it grows when reads fill it, and shrinks when they no longer do.
std::span<char> Session::input_room() {
  // Dropping parsed bytes moves the rest, which must not happen for every read while a long queue of them waits.
  if (parsed_ >= unread_input() || !authenticated) input_.drop_front(std::exchange(parsed_, 0));
  const size_t wanted = authenticated ? std::clamp(last_read_size_ * 2, min_read_size, max_read_size) : min_read_size;
  if (input_.capacity() > 8 * (input_.size() + wanted)) input_.set_capacity(input_.size() + wanted);
  // Doubling would leave a stranger with more than its longest request and one read.
  if (!authenticated && input_.capacity() != input_.size() + wanted) input_.set_capacity(input_.size() + wanted);
  char* const room = input_.room(wanted);
  return {room, std::min(input_.capacity() - input_.size(), max_read_size)};
}

// Some clients fail on a missing field. Those that are constant here count things that a session does not have:
// copies of its arguments, and a second buffer for replies.
Bytes Session::describe(Millis now) const {
  const auto seconds_since = [&](Millis then) { return std::max<Millis>(now - then, 0) / 1000; };
  const size_t queued_memory = transaction ? transaction->memory : 0;
  return fmt::format(
      "id={} addr={} laddr={} name={} age={} idle={} flags={} db={} sub={} psub={} ssub={} multi={} watch={} qbuf={} "
      "qbuf-free={} argv-mem=0 multi-mem={} obl={} oll=0 omem={} tot-mem={} cmd={} user={} resp={} lib-name={} "
      "lib-ver={}",
      id, address, local_address, name, seconds_since(connected_at), seconds_since(active_at), flags_of(*this), db,
      channels, patterns, shard_channels, transaction ? std::ssize(transaction->queue) : -1,
      watched ? watched->size() : 0, unread_input(), input_capacity() - unread_input(), queued_memory, unsent_output(),
      unsent_output(), sizeof(Session) + input_capacity() + queued_memory + unsent_output(),
      last_command ? View{last_command->id} : "NULL", user ? View{user->name()} : "", static_cast<int>(protocol()),
      library_name, library_version);
}

void Session::push(Output& frames) {
  if (closing_) return;
  shows_data_ = true;
  if (running_) {
    pushed_during_command_.share(frames);
  } else if (backlog_ > 0 && frames.size() < 16 * kib) {
    // A slow reader would keep a whole slab alive for each small message.
    output_.copy(frames);
  } else {
    output_.share(frames);
  }
  request_send();
}

void Session::enqueue_send() {
  send_requested_ = true;
  engine_.sending_.push_back(this);
}

void Session::close() {
  closing_ = true;
  request_send();
}

std::unique_ptr<Link> Session::hand_over() {
  if (unread_input() > 0 || !output_.empty()) return nullptr;
  auto link = transport_.hand_over();
  if (link) drop();
  return link;
}

void Session::drop() {
  dropped_ = true;
  close();
}

}  // namespace millrace

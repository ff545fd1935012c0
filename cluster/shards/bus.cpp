#include "cluster/shards/bus.h"

#include "cluster/replication/messages.h"
#include "cluster/replication/timing.h"

namespace millrace::cluster {
namespace {

constexpr size_t max_outlet_backlog = 32 * mib;

}  // namespace

void Bus::set_audience(const std::set<Bytes>& addresses) {
  std::erase_if(outlets_, [&](const auto& outlet) { return !addresses.contains(outlet.first); });
  for (const Bytes& address : addresses) outlets_[address];
}

void Bus::publish(View channel, View payload) {
  if (!outlets_.empty()) append_message(open_, false, channel, payload);
}

void Bus::receive() {
  incoming_.remove_if([&](wire::Channel& channel) {
    try {
      while (const auto frame = channel.next()) {
        if (frame->kind != wire::Messages::kind) return true;
        deliver_messages(local_.host(), frame->body);
      }
    } catch (const CorruptData&) {
      return true;
    }
    return !channel.is_open();
  });
}

void Bus::send() {
  if (open_.size() > 0) parcels_.push_back({local_.horizon(), Bytes{open_.view()}});
  open_.truncate(0);
  if (open_.capacity() > mib) open_.set_capacity(mib);
  for (; !parcels_.empty() && parcels_.front().position <= local_.committed(); parcels_.pop_front()) {
    for (auto& [address, outlet] : outlets_) send_to(address, outlet, parcels_.front().messages);
  }
  // Their publishers have been dropped, and what they tell of may never be committed.
  if (local_.engine().service().level == Service::Level::none) parcels_.clear();
  if (!std::exchange(is_introducing_, false)) return;
  for (auto& [address, outlet] : outlets_) {
    advance(outlet);
    is_introducing_ = is_introducing_ || outlet.introduction;
  }
}

void Bus::advance(Outlet& outlet) const {
  if (!outlet.channel) return;
  const auto outcome =
      outlet.introduction ? outlet.introduction->advance(outlet.channel->link()) : Introduction::Outcome::waiting;
  const bool is_late = outlet.introduction && local_.now() > outlet.retry_at + timing::greeting;
  const size_t backlog = outlet.waiting.size() + outlet.channel->link().backlog();
  if (outcome == Introduction::Outcome::done) {
    outlet.introduction.reset();
    outlet.channel->send(wire::Messages{}, std::exchange(outlet.waiting, {}));
  } else if (outcome == Introduction::Outcome::refused || is_late || backlog > max_outlet_backlog ||
             !outlet.channel->is_open()) {
    outlet.channel.reset();
    outlet.introduction.reset();
    outlet.waiting = {};
  }
}

void Bus::send_to(const Bytes& address, Outlet& outlet, View messages) {
  advance(outlet);
  if (!outlet.channel) {
    if (local_.now() < outlet.retry_at) return;
    outlet.retry_at = local_.now() + timing::heartbeat;
    outlet.channel.emplace(dialer_.dial(address));
    outlet.introduction.emplace(outlet.channel->link(), local_.host().login(), Purpose::messages);
    is_introducing_ = true;
  }
  outlet.introduction ? void(outlet.waiting += messages) : outlet.channel->send(wire::Messages{}, messages);
}

}  // namespace millrace::cluster

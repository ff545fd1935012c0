#include "server/group/directory.h"

#include <algorithm>
#include <thread>

namespace millrace::group {

using cluster::GroupRecords;
using cluster::etcd::Client;

Directory::Directory(cluster::EtcdOptions options, Bytes group, Duration patience)
    : group_{std::move(group)},
      endpoints_{std::move(options)},
      client_{endpoints_, GroupRecords::prefix_of(group_), patience} {}

GroupRecords Directory::read() { return GroupRecords::read(client_.on_any_member(&Client::read).entries); }

void Directory::write(const cluster::Change& change) {
  client_.on_any_member([&](Client& client) { return client.commit(change); });
}

GroupRecords Directory::await(Duration time, const std::function<bool(const GroupRecords&)>& condition) {
  constexpr std::chrono::milliseconds time_between_reads{10};
  const Instant deadline = std::chrono::steady_clock::now() + time;
  for (;; std::this_thread::sleep_for(time_between_reads)) {
    GroupRecords records = read();
    if (condition(records) || std::chrono::steady_clock::now() > deadline) return records;
  }
}

std::optional<cluster::MemberId> leader_in(const GroupRecords& records) {
  uint32_t latest = records.state ? records.state->epoch : 0;
  for (const auto& [member, presence] : records.nodes) latest = std::max(latest, presence.epoch);
  for (const auto& [member, presence] : records.nodes) {
    if (leads(presence.phase) && presence.epoch == latest) return member;
  }
  return std::nullopt;
}

bool is_state_lost(const GroupRecords& records) {
  if (!records.state && records.state_revision != 0) return true;
  return std::ranges::any_of(records.nodes, [&](const auto& node) {
    return records.state ? node.second.epoch > records.state->epoch : node.second.has_joined;
  });
}

bool is_serving(const GroupRecords& records) {
  const auto leader = leader_in(records);
  return leader && records.state && records.state->leader == *leader && records.state->in_sync.size() > 1 &&
         records.nodes.at(*leader).phase == cluster::Phase::leading;
}

}  // namespace millrace::group

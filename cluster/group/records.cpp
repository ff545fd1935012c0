#include "cluster/group/records.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "broker/base/host_port.h"

namespace millrace::cluster {

void to_json(nlohmann::json& json, const Phase& phase) { json = name_of(phase); }

// One that a later version has added is neither leading nor ready to.
void from_json(const nlohmann::json& json, Phase& phase) {
  phase = Phase::halted;
  while (phase != Phase::loading && name_of(phase) != json.get<Bytes>()) phase = Phase(static_cast<uint8_t>(phase) - 1);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GroupState, epoch, leader, token, in_sync, is_forced, cluster, serial)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Presence, phase, epoch, log_epoch, position, has_keys, has_joined, is_torn,
                                   was_refused, trouble, cluster, claims)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HandoverRequest, epoch, to)

namespace {

template <class Record>
std::optional<Record> decode(View text) {
  try {
    return nlohmann::json::parse(text).get<Record>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

bool is_member_id(View member) { return HostPort::parse(address_of(member)).has_value(); }

}  // namespace

MemberId member_id(View address, View folder_id) { return fmt::format("{}/{}", address, folder_id); }

Bytes address_of(View member) { return Bytes{member.substr(0, member.find('/'))}; }

Bytes GroupState::encode() const { return nlohmann::json(*this).dump(); }
Bytes Presence::encode() const { return nlohmann::json(*this).dump(); }
Bytes HandoverRequest::encode() const { return nlohmann::json(*this).dump(); }

Bytes GroupRecords::prefix_of(View group) { return fmt::format("/millrace/groups/{}/", group); }

GroupRecords GroupRecords::read(const Entries& entries) {
  GroupRecords records;
  for (const auto& [key, entry] : entries) {
    if (key == state_key) {
      records.state = decode<GroupState>(entry.value);
      records.state_revision = entry.revision;
    } else if (key == handover_key) {
      records.handover = decode<HandoverRequest>(entry.value);
      records.handover_revision = entry.revision;
    } else if (key.starts_with(presence_prefix)) {
      const MemberId member = key.substr(presence_prefix.size());
      if (const auto presence = decode<Presence>(entry.value); presence && is_member_id(member)) {
        records.nodes.emplace(member, *presence);
      }
    }
  }
  if (const auto& state = records.state; state && (!std::ranges::all_of(state->in_sync, is_member_id) ||
                                                   !(state->leader.empty() || is_member_id(state->leader)))) {
    records.state.reset();
  }
  return records;
}

Change GroupRecords::swap_state(GroupState next) const {
  next.serial = state ? state->serial + 1 : 0;
  return {{{Bytes{state_key}, state_revision}}, {{Bytes{state_key}, next.encode()}}};
}

GroupState GroupRecords::forced_on(const MemberId& node) const {
  uint32_t highest = state ? state->epoch : 0;
  for (const auto& [member, presence] : nodes) highest = std::max({highest, presence.epoch, presence.log_epoch});
  return {.epoch = highest + 1, .in_sync = {node}, .is_forced = true, .cluster = state ? state->cluster : Bytes{}};
}

}  // namespace millrace::cluster

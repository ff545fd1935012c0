#include "server/group/survey.h"

#include <absl/strings/str_split.h>

#include <future>
#include <thread>

#include "broker/base/host_port.h"
#include "server/group/directory.h"
#include "server/moving/link.h"

namespace millrace::group {
namespace {

constexpr std::chrono::seconds time_to_answer{2};

InfoFields split_fields(const Bytes& text, const char* between, char separator) {
  InfoFields fields;
  for (const auto field : absl::StrSplit(text, between)) {
    fields.insert(std::pair<Bytes, Bytes>{absl::StrSplit(field, absl::MaxSplits(separator, 1))});
  }
  return fields;
}

std::optional<uint64_t> count_in(InfoFields& fields, const Bytes& name) {
  const auto number = parse_integer(fields[name]);
  return number && *number >= 0 ? std::optional<uint64_t>{*number} : std::nullopt;
}

moving::Address way_to(View address, const server::Settings& settings) {
  const HostPort parts = HostPort::parse(address).value();
  moving::Address way{.host = parts.host,
                      .port = parts.port,
                      .user = settings.masteruser,
                      .password = settings.masterauth.empty() ? settings.requirepass : settings.masterauth,
                      .uses_tls = settings.tls_port.has_value(),
                      .ca_file = settings.tls_ca_cert_file};
  // A link would ask the terminal for the password of a key.
  if (settings.tls_key_file_pass.empty()) {
    way.cert_file = settings.tls_cert_file;
    way.key_file = settings.tls_key_file;
  }
  return way;
}

// The leader's figures are all of one instant, as those of different nodes are not.
void take_leaders_account(InfoFields& info, std::vector<NodeFindings>& nodes) {
  const auto end = count_in(info, "master_repl_offset");
  for (size_t number = 0; end && info.contains("slave" + std::to_string(number)); ++number) {
    InfoFields follower = split_fields(info["slave" + std::to_string(number)], ",", '=');
    const Bytes address =
        HostPort{follower["ip"], static_cast<uint16_t>(count_in(follower, "port").value_or(0))}.spell();
    const auto position = count_in(follower, "offset");
    for (NodeFindings& node : nodes) {
      if (node.address != address || !node.presence || !position || follower["state"] != "online") continue;
      node.behind = *end - std::min(*end, *position);
      node.lag = count_in(follower, "lag");
    }
  }
}

NodeFindings from_etcd(const cluster::GroupRecords& records, const cluster::MemberId& member) {
  using enum cluster::Phase;
  NodeFindings node{member, cluster::address_of(member)};
  if (!is_state_lost(records)) node.is_in_sync = records.state && records.state->in_sync.contains(member);
  if (!records.nodes.contains(member)) return node;
  const cluster::Presence& presence = node.presence.emplace(records.nodes.at(member));
  node.trouble = presence.trouble;
  if (presence.phase == seeking || presence.phase == stalled || presence.phase == halted) {
    node.position = presence.position;
  }
  return node;
}

}  // namespace

// A link is far more patient than an operator, so nobody waits for its thread.
std::future<InfoFields> ask_for_info(View address, const server::Settings& settings, Bytes section) {
  std::packaged_task<InfoFields()> task{[way = way_to(address, settings), section = std::move(section)] {
    return split_fields(moving::Link{way}.ask({"INFO", section}), "\r\n", ':');
  }};
  auto answer = task.get_future();
  std::thread{std::move(task)}.detach();
  return answer;
}

std::vector<NodeFindings> findings_in(const cluster::GroupRecords& records) {
  cluster::Members members = records.state ? records.state->in_sync : cluster::Members{};
  for (const auto& [member, presence] : records.nodes) members.insert(member);
  std::vector<NodeFindings> nodes;
  for (const cluster::MemberId& member : members) nodes.push_back(from_etcd(records, member));
  return nodes;
}

std::vector<NodeFindings> survey(const cluster::GroupRecords& records, const server::Settings& settings) {
  std::map<cluster::MemberId, std::future<InfoFields>> answers;
  for (const auto& [member, presence] : records.nodes) {
    answers[member] = ask_for_info(cluster::address_of(member), settings, "replication");
  }
  const Instant deadline = std::chrono::steady_clock::now() + time_to_answer;
  std::vector<NodeFindings> nodes = findings_in(records);
  InfoFields leaders_info;
  for (NodeFindings& node : nodes) {
    const cluster::MemberId& member = node.member;
    if (!node.presence) continue;
    try {
      if (answers[member].wait_until(deadline) != std::future_status::ready)
        throw moving::LinkError{"no answer in time"};
      InfoFields info = answers[member].get();
      if (info["group"] != settings.group) throw moving::LinkError{"what answers there is not of this group"};
      if (info["phase"] != name_of(cluster::Phase::loading)) node.position = count_in(info, "master_repl_offset");
      if (node.trouble.empty()) node.trouble = info["trouble"];
      if (member == leader_in(records)) leaders_info = std::move(info);
    } catch (const std::runtime_error& error) {
      node.why_unasked = error.what();
    }
  }
  take_leaders_account(leaders_info, nodes);
  return nodes;
}

}  // namespace millrace::group

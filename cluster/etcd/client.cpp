// In the gateway's JSON, keys and values are base64, integers are strings, and what is false, zero or empty is left
// out. It ignores fields that it does not know, so a slip of spelling in a comparison would make a write unconditional.

#include "cluster/etcd/client.h"

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

namespace millrace::cluster::etcd {
namespace {

using nlohmann::json;

Bytes to_base64(const Bytes& bytes) { return absl::Base64Escape(bytes); }

[[noreturn]] void reject_answer() { throw Error{Error::Kind::failed, "its answer makes no sense"}; }

Bytes bytes_in(const json& object, const char* field) {
  Bytes bytes;
  if (!absl::Base64Unescape(object.value(field, ""), &bytes)) reject_answer();
  return bytes;
}

int64_t integer_in(const json& object, const char* field) {
  const auto number = parse_integer(object.value(field, "0"));
  if (!number) reject_answer();
  return *number;
}

int64_t positive_in(const json& object, const char* field) {
  const int64_t number = integer_in(object, field);
  if (number <= 0) reject_answer();
  return number;
}

const json& list_in(const json& object, const char* field) {
  static const json none = json::array();
  return object.contains(field) ? object[field] : none;
}

// The first key that does not have the prefix. To etcd, a zero byte means that there is none.
Bytes end_of(Bytes prefix) {
  while (prefix.ends_with('\xff')) prefix.pop_back();
  if (prefix.empty()) return {'\0'};
  prefix.back() = static_cast<char>(prefix.back() + 1);
  return prefix;
}

}  // namespace

json Client::whole_prefix() const { return {{"key", to_base64(prefix_)}, {"range_end", to_base64(end_of(prefix_))}}; }

Event Client::event_from(const json& pair) const {
  const Bytes key = bytes_in(pair, "key");
  if (!key.starts_with(prefix_)) reject_answer();
  return {key.substr(prefix_.size()), positive_in(pair, "mod_revision"), bytes_in(pair, "value")};
}

Snapshot Client::range(bool keys_only) {
  json request = whole_prefix();
  request["keys_only"] = keys_only;
  Snapshot snapshot;
  gateway_.call("/v3/kv/range", request, [&](const json& answer) {
    snapshot.revision = positive_in(answer.at("header"), "revision");
    snapshot.cluster_id = answer["header"].value("cluster_id", "");
    for (const json& pair : list_in(answer, "kvs")) {
      Event event = event_from(pair);
      snapshot.entries[event.key] = {*std::move(event.value), event.revision};
    }
  });
  return snapshot;
}

Outcome Client::commit(const Change& change, LeaseId lease) {
  json comparisons = json::array();
  for (const auto& [key, revision] : change.expected) {
    comparisons.push_back({{"key", to_base64(prefix_ + key)},
                           {"target", "MOD"},
                           {"result", "EQUAL"},
                           {"mod_revision", std::to_string(revision)}});
  }
  json writes = json::array();
  for (const auto& [key, value] : change.writes) {
    json write{{"key", to_base64(prefix_ + key)}};
    if (value) write.update({{"value", to_base64(*value)}, {"lease", std::to_string(lease)}});
    writes.push_back({{value ? "request_put" : "request_delete_range", std::move(write)}});
  }
  Outcome outcome;
  gateway_.call("/v3/kv/txn", {{"compare", comparisons}, {"success", writes}}, [&](const json& answer) {
    outcome = {answer.value("succeeded", false), positive_in(answer.at("header"), "revision")};
  });
  return outcome;
}

LeaseId Client::grant(std::chrono::seconds time_to_live) {
  LeaseId lease = 0;
  gateway_.call("/v3/lease/grant", {{"TTL", std::to_string(time_to_live.count())}},
                [&](const json& answer) { lease = positive_in(answer, "ID"); });
  return lease;
}

bool Client::renew(LeaseId lease) {
  bool is_alive = false;
  gateway_.call("/v3/lease/keepalive", {{"ID", std::to_string(lease)}},
                [&](const json& answer) { is_alive = integer_in(answer.at("result"), "TTL") > 0; });
  return is_alive;
}

void Client::revoke(LeaseId lease) {
  gateway_.call("/v3/lease/revoke", {{"ID", std::to_string(lease)}}, [](const json& /*answer*/) {});
}

// etcd splits a revision between messages only if it is asked for fragments.
void Client::watch(int64_t revision, const std::function<void(const std::vector<Event>&)>& take) {
  json request = whole_prefix();
  request["start_revision"] = std::to_string(revision + 1);
  const auto read = [&](const json& message) {
    const json& result = message.at("result");
    if (result.value("canceled", false) || integer_in(result, "compact_revision") != 0) {
      throw Error{Error::Kind::refused, "the watch is cancelled: " + result.value("cancel_reason", "compaction")};
    }
    std::vector<Event> events;
    for (const json& event : list_in(result, "events")) {
      events.push_back(event_from(event.at("kv")));
      if (event.value("type", "PUT") == "DELETE") events.back().value.reset();
    }
    if (!events.empty()) take(events);
  };
  gateway_.call("/v3/watch", {{"create_request", std::move(request)}}, read, true);
}

}  // namespace millrace::cluster::etcd

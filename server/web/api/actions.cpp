// What the dashboard can change. Each action is one ordinary command, with nothing run between it and the reads that
// decide it.

#include <spdlog/spdlog.h>

#include "server/web/api/routes.h"
#include "server/web/exposition.h"

namespace millrace::web {
namespace {

/// A group's policy, apart from its MAXPENDING.
struct Policy {
  std::vector<Bytes> other_words;
  Pauses::Before before;
  /// Entries that only a policy would deliver again.
  size_t unowned = 0;

  static Policy read(const Visit& visit, View key, View group) {
    const Json info = ask(visit, {"QINFO", key, "GROUP", group}, {.string_size = SIZE_MAX, .total_size = SIZE_MAX});
    Policy policy{.before = {.had_policy = !info["policy"].is_null()}};
    for (const char* state : {"backoff", "ready", "held"}) policy.unowned += info[state].get<size_t>();
    const Json& words = info["policy"];
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i] == "MAXPENDING") {
        policy.before.max_pending = parse_integer(words[++i].get<Bytes>());
        continue;
      }
      policy.other_words.push_back(*whole_bytes(words[i]));
      // The name that follows could itself be "MAXPENDING".
      if (words[i] == "DEAD" || words[i] == "ORDERBY") policy.other_words.push_back(*whole_bytes(words[++i]));
    }
    return policy;
  }

  bool is_paused() const { return before.max_pending == 0; }

  void write(const Visit& visit, View key, View group, std::initializer_list<View> more) const {
    std::vector<View> words{"QPOLICY", key, group};
    words.insert(words.end(), other_words.begin(), other_words.end());
    words.insert(words.end(), more);
    JsonReply reply{{}};
    visit.run(reply, words);
  }
};

void require_scheduled(const Visit& visit, View key, View member) {
  const Json info = ask(visit, {"QINFO", key, "MEMBER", member}, {.elements = 0});
  if (info.is_null()) throw HttpError{status::conflict, "The message has already been sent or cancelled."};
  if (info["command"].is_null()) throw HttpError{status::conflict, "This member is not a scheduled message."};
}

}  // namespace

Json redrive(const Exchange& exchange) {
  const Request& request = exchange.request;
  std::vector<View> words{"QREDRIVE", request.parameter("key"), request.parameter("group"), request.parameter("dead")};
  if (const auto id = request.option("id")) words.insert(words.end(), {"IDS", "1", *id});
  if (request.number("append", 0, 1) == 1) words.emplace_back("APPEND");
  return exchange.write([&](const Visit& visit) {
    JsonReply reply{{}};
    visit.run(reply, words);
    const Json counts = reply.take();
    return Json{{"requeued", counts[0]}, {"appended", counts[1]}, {"skipped", counts[2]}};
  });
}

Json cancel_scheduled(const Exchange& exchange) {
  const View key = exchange.request.parameter("key");
  const View member = exchange.request.parameter("member");
  return exchange.write([&](const Visit& visit) {
    require_scheduled(visit, key, member);
    ask(visit, {"ZREM", key, member});
    return Json::object();
  });
}

Json run_scheduled(const Exchange& exchange) {
  const View key = exchange.request.parameter("key");
  const View member = exchange.request.parameter("member");
  return exchange.write([&](const Visit& visit) {
    require_scheduled(visit, key, member);
    ask(visit, {"ZADD", key, "XX", "0", member});
    return Json::object();
  });
}

Json pause_group(const Exchange& exchange) {
  const KeyName key{exchange.db(), exchange.request.parameter("key")};
  const View group = exchange.request.parameter("group");
  return exchange.write([&](const Visit& visit) {
    const Policy policy = Policy::read(visit, key.name, group);
    policy.write(visit, key.name, group, {"MAXPENDING", "0"});
    if (policy.is_paused()) return Json::object();
    exchange.pauses.remember(key, group, policy.before);
    // After a restart, nothing else tells what it was.
    const auto& limit = policy.before.max_pending;
    spdlog::info("Paused the group '{}' of '{}' in database {}. Its MAXPENDING was {}", label_value(group),
                 label_value(key.name), key.db, limit ? std::to_string(*limit) : "not set");
    return Json::object();
  });
}

Json resume_group(const Exchange& exchange) {
  const KeyName key{exchange.db(), exchange.request.parameter("key")};
  const View group = exchange.request.parameter("group");
  const bool is_limit_given = exchange.request.option("max_pending").has_value();
  const size_t given_limit = exchange.request.number("max_pending", 0);  // Zero is none.
  return exchange.write([&](const Visit& visit) {
    const Policy policy = Policy::read(visit, key.name, group);
    if (!policy.is_paused()) throw HttpError{status::conflict, "The group is not paused."};
    const auto before = exchange.pauses.before(key, group);
    if (!is_limit_given && !before) {
      throw HttpError{status::conflict, "The MAXPENDING from before the pause is not known, so it must be given."};
    }
    const size_t max_pending = is_limit_given ? given_limit : before->max_pending.value_or(0);
    if (max_pending > 0) {
      policy.write(visit, key.name, group, {"MAXPENDING", std::to_string(max_pending)});
    } else if (!policy.other_words.empty()) {
      policy.write(visit, key.name, group, {});
    } else if (before ? before->had_policy : policy.unowned > 0) {
      policy.write(visit, key.name, group, {"BACKOFF", "0", "0"});  // The policy with no option.
    } else {
      policy.write(visit, key.name, group, {"OFF"});
    }
    exchange.pauses.forget(key, group);
    return Json::object();
  });
}

}  // namespace millrace::web

#pragma once

#include "server/web/api/api.h"
#include "server/web/api/json.h"

namespace millrace::web {

constexpr size_t page_size = 50;

/// One request, and what answering it takes.
struct Exchange : Services {
  const Request& request;

  int db() const { return static_cast<int>(request.number("db", 0, database_count - 1)); }
  /// These run `work` on the engine's thread, as the caller and in the request's database.
  Json read(absl::FunctionRef<Json(const Visit&)> work) const;
  Json write(absl::FunctionRef<Json(const Visit&)> work) const;
  /// Refuses a caller who may see no queue.
  Viewer viewer() const;
};

/// Runs a command as the visit's user.
Json ask(const Visit& visit, std::initializer_list<View> words, JsonReply::Bounds bounds = {});
/// Whether `text` holds `wanted`, in any case of ASCII letters.
bool matches(View text, View wanted);

Json show_overview(const Exchange& exchange);
Json list_queues(const Exchange& exchange);
Json list_groups(const Exchange& exchange);
Json show_schedule(const Exchange& exchange);

Json show_queue(const Exchange& exchange);
Json list_messages(const Exchange& exchange);
Json show_group(const Exchange& exchange);
/// A member of a sorted set, with its score and what QINFO says of it.
Json describe_member(const Visit& visit, View key, const Json& member, const Json& score, JsonReply::Bounds bounds);
Json describe_group(const GroupVitals& group, Millis now);

Json list_clients(const Exchange& exchange);
Json list_channels(const Exchange& exchange);
Json poll_tail(const Exchange& exchange);
Json stop_tail(const Exchange& exchange);

Json show_role(const Exchange& exchange);
Json list_nodes(const Exchange& exchange);
Json list_shards(const Exchange& exchange);

Json redrive(const Exchange& exchange);
Json cancel_scheduled(const Exchange& exchange);
Json run_scheduled(const Exchange& exchange);
Json pause_group(const Exchange& exchange);
Json resume_group(const Exchange& exchange);

}  // namespace millrace::web

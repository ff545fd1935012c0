#include "server/web/api/routes.h"

#include <absl/strings/ascii.h>

#include "broker/access/users.h"
#include "server/web/health.h"

namespace millrace::web {
namespace {

Json visit_as_caller(const Exchange& exchange, Bridge::Purpose purpose, absl::FunctionRef<Json(const Visit&)> work) {
  const int db = exchange.db();
  Json result;
  exchange.bridge.visit(exchange.logins.caller_of(exchange.request), purpose, [&](const Visit& visit) {
    if (db != 0) ask(visit, {"SELECT", std::to_string(db)});
    if (purpose == Bridge::Purpose::write) {
      const Bytes refusal = explain_refusal(visit.broker().node().status());
      if (!refusal.empty()) throw HttpError{status::conflict, refusal};
    }
    try {
      result = work(visit);
    } catch (const Json::exception& error) {
      // This is the engine's thread, where a reply of an unforeseen shape would stop the broker.
      throw HttpError{status::internal_error, error.what()};
    }
  });
  return result;
}

// That one must log in is no error here, since browsers would print it.
Json show_session(const Exchange& exchange) {
  Json session{{"user", nullptr}};
  try {
    session = exchange.read([](const Visit& visit) {
      return Json{{"user", bytes_json(visit.user().name())}, {"version", MILLRACE_VERSION}};
    });
  } catch (const HttpError& error) {
    if (error.status() != status::unauthorized) throw;
  }
  return session;
}

Json start_login(const Exchange& exchange) {
  const Caller caller = exchange.logins.caller_of(exchange.request);
  if (!caller.credentials) throw HttpError{status::unauthorized, "A user name and password are needed."};
  exchange.bridge.visit(caller, Bridge::Purpose::read, [](const Visit& /*visit*/) {});
  return {{"token", exchange.logins.add(*caller.credentials)}};
}

Json end_login(const Exchange& exchange) {
  exchange.logins.remove(exchange.request);
  return Json::object();
}

struct Route {
  View method;
  View path;
  Json (*answer)(const Exchange&);
};

constexpr std::array routes{
    Route{"GET", "/api/session", show_session},   Route{"POST", "/api/login", start_login},
    Route{"POST", "/api/logout", end_login},      Route{"GET", "/api/overview", show_overview},
    Route{"GET", "/api/queues", list_queues},     Route{"GET", "/api/queue", show_queue},
    Route{"GET", "/api/messages", list_messages}, Route{"GET", "/api/groups", list_groups},
    Route{"GET", "/api/group", show_group},       Route{"GET", "/api/schedule", show_schedule},
    Route{"GET", "/api/clients", list_clients},   Route{"GET", "/api/channels", list_channels},
    Route{"POST", "/api/tail", poll_tail},        Route{"POST", "/api/untail", stop_tail},
    Route{"POST", "/api/redrive", redrive},       Route{"POST", "/api/cancel", cancel_scheduled},
    Route{"POST", "/api/run", run_scheduled},     Route{"POST", "/api/pause", pause_group},
    Route{"POST", "/api/resume", resume_group},   Route{"GET", "/api/role", show_role},
    Route{"GET", "/api/nodes", list_nodes},       Route{"GET", "/api/shards", list_shards},
};

}  // namespace

Json Exchange::read(absl::FunctionRef<Json(const Visit&)> work) const {
  return visit_as_caller(*this, Bridge::Purpose::read, work);
}

Json Exchange::write(absl::FunctionRef<Json(const Visit&)> work) const {
  Json result = visit_as_caller(*this, Bridge::Purpose::write, work);
  queues.hurry();
  return result;
}

Viewer Exchange::viewer() const {
  std::optional<Viewer> found;
  bridge.visit(logins.caller_of(request), Bridge::Purpose::read, [&](const Visit& visit) { found = viewer_of(visit); });
  if (!found->sees_any()) throw HttpError{status::forbidden, "Seeing queues takes permission to run QINFO."};
  return *std::move(found);
}

Json ask(const Visit& visit, std::initializer_list<View> words, JsonReply::Bounds bounds) {
  JsonReply reply{bounds};
  visit.run(reply, {words.begin(), words.size()});
  return reply.take();
}

bool matches(View text, View wanted) {
  const auto fold = [](char letter) { return absl::ascii_tolower(letter); };
  return wanted.empty() || !std::ranges::search(text, wanted, {}, fold, fold).empty();
}

Response answer_api(const Request& request, const Services& services) {
  const auto* route = std::ranges::find(routes, request.path, &Route::path);
  if (route == routes.end()) throw HttpError{status::not_found, "There is no such page."};
  if (route->method != request.method) {
    throw HttpError{status::method_not_allowed, "This page takes only " + Bytes{route->method} + "."};
  }
  return {.content_type = "application/json", .body = route->answer({services, request}).dump()};
}

}  // namespace millrace::web

#include "server/web/bridge.h"

#include "broker/access/users.h"
#include "broker/resp/resp_reply.h"
#include "server/web/health.h"

namespace millrace::web {
namespace {

constexpr std::chrono::seconds engine_patience{3};

HttpError http_error_for(const CommandError& error) {
  const View message = error.what();
  const View code = message.substr(0, message.find(' '));
  if (code == "WRONGPASS") return {status::unauthorized, "The user name or password is wrong."};
  if (code == "NOPERM") return {status::forbidden, error.what()};
  if (code == "MOVED") {
    const Bytes node{message.substr(message.rfind(' ') + 1)};
    return {status::conflict, "This name is served by the node " + node + ". Use its dashboard."};
  }
  constexpr std::array<View, 6> passing{"BUSY", "LOADING", "MASTERDOWN", "NOREPLICAS", "TRYAGAIN", "CLUSTERDOWN"};
  const bool will_pass = std::ranges::find(passing, code) != passing.end();
  return {will_pass ? status::unavailable : status::conflict, error.what()};
}

void log_in(const Caller& caller, server::Broker& broker, Session& session) {
  access::Users& users = broker.engine().users();
  session.address = caller.address;
  session.name = "dashboard";
  session.connected_at = session.active_at = broker.engine().now();
  session.no_touch = session.reads_from_follower = true;
  users.log_out(session);
  if (!caller.credentials) {
    if (!session.authenticated) throw HttpError{status::unauthorized, "A user name and password are needed."};
    return;
  }
  const auto& [name, password] = *caller.credentials;
  if (const access::User* user = users.authenticate(name, password)) {
    session.user = user;
    session.authenticated = true;
    return;
  }
  // This fails too, and leaves its trace in ACL LOG.
  Output discarded;
  RespReply reply{discarded};
  const std::array<View, 3> words{"AUTH", name, password};
  broker.engine().run_nested(Origin::client, session, reply, broker.registry().resolve(words), words);
}

}  // namespace

bool may_run(const Engine& engine, const access::User& user, View command) {
  return user.may_run(*engine.registry().find(command));
}

void Visit::run_in(Session& session, Reply& reply, Words words) const {
  engine().run_nested(Origin::client, session, reply, engine().registry().resolve(words), words);
}

void Visit::require(std::initializer_list<View> words) const {
  const Words request{words.begin(), words.size()};
  engine().users().check(session_, Origin::client, engine().registry().resolve(request), request, false);
}

void Bridge::open(server::Broker& broker) {
  const std::lock_guard lock{mutex_};
  broker_ = &broker;
}

void Bridge::close() {
  const std::lock_guard lock{mutex_};
  is_closed_ = true;
  changed_.notify_all();
}

void Bridge::visit(const Caller& caller, Purpose purpose, absl::FunctionRef<void(const Visit&)> work) {
  cross(purpose, [&](Session& session) {
    log_in(caller, *broker_, session);
    work(Visit{*broker_, session});
  });
}

void Bridge::look(absl::FunctionRef<void(server::Broker&)> work) {
  cross(Purpose::read, [&](Session& /*session*/) { work(*broker_); });
}

void Bridge::cross(Purpose purpose, absl::FunctionRef<void(Session&)> work) {
  const auto ticket = std::make_shared<Ticket>();
  std::unique_lock lock{mutex_};
  if (broker_ == nullptr) throw HttpError{status::unavailable, Bytes{recovering}};
  if (!is_closed_) {
    // The engine takes the lock first thing, so it should not wake to find it held.
    lock.unlock();
    post_([this, ticket, purpose, work] { start(ticket, purpose, work); });
    lock.lock();
  }
  changed_.wait_for(lock, engine_patience, [&] { return ticket->stage == Stage::done || is_closed_; });

  const Stage reached = std::exchange(ticket->stage, Stage::abandoned);
  if (reached == Stage::done) {
    if (ticket->error) throw HttpError{*ticket->error};
  } else if (reached == Stage::committing && purpose == Purpose::write) {
    throw HttpError{status::unavailable, "The change is not yet on disk. It may or may not last."};
  } else if (is_closed_) {
    throw HttpError{status::unavailable, "The broker is shutting down."};
  } else {
    throw HttpError{status::unavailable, reached == Stage::posted ? "The broker is busy with a long command."
                                                                  : "The broker is waiting for its disk."};
  }
}

// The lock keeps the caller, whose stack the work refers to, from giving up in the middle.
void Bridge::start(const std::shared_ptr<Ticket>& ticket, Purpose purpose, absl::FunctionRef<void(Session&)> work) {
  const std::lock_guard lock{mutex_};
  if (ticket->stage == Stage::abandoned) return;
  ticket->stage = Stage::committing;
  Session& session = errands_.emplace_back(*this, ticket).session;
  try {
    broker_->engine().run_errand(session, purpose == Purpose::write, [&] { work(session); });
  } catch (const CommandError& error) {
    ticket->error = http_error_for(error);
  } catch (const HttpError& error) {
    ticket->error = error;
  }
  session.user = nullptr;  // Only open sessions follow changes to the users.
  session.close();
}

void Bridge::finish(const Errand& errand) {
  {
    const std::lock_guard lock{mutex_};
    errand.ticket->stage = Stage::done;
    if (errand.session.is_dropped()) {
      errand.ticket->error = {status::unavailable, "The group has lost its leader. A change may or may not last."};
    }
    errands_.remove_if([&](const Errand& each) { return &each == &errand; });
  }
  changed_.notify_all();
}

}  // namespace millrace::web

#pragma once

#include <absl/functional/function_ref.h>

#include <condition_variable>
#include <list>
#include <mutex>

#include "broker/access/user.h"
#include "server/broker.h"
#include "server/web/logins.h"

namespace millrace::web {

/// Whether the user may run a command, given by its id, with some arguments or other.
bool may_run(const Engine& engine, const access::User& user, View command);

/// A user's turn on the engine's thread. Nothing else runs during it, so it should take well under a millisecond.
class Visit {
 public:
  Visit(server::Broker& broker, Session& session) : broker_{broker}, session_{session} {}

  server::Broker& broker() const { return broker_; }
  Engine& engine() const { return broker_.engine(); }
  const Session& session() const { return session_; }
  const access::User& user() const { return *session_.user; }

  /// Runs a command as the user. Throws its CommandError.
  void run(Reply& reply, Words words) const { run_in(session_, reply, words); }
  /// The same, for a session of the user's that outlasts the visit.
  void run_in(Session& session, Reply& reply, Words words) const;
  /// Throws CommandError unless the user could run it.
  void require(std::initializer_list<View> words) const;

 private:
  server::Broker& broker_;
  Session& session_;
};

/// Takes work from the threads of the HTTP server to the engine's, and returns once all that it saw is committed.
class Bridge {
 public:
  using Post = std::function<void(std::function<void()>)>;
  enum class Purpose : uint8_t { read, write };

  /// `post` has the engine's thread run a function.
  explicit Bridge(Post post) : post_{std::move(post)} {}

  /// Until the first and after the second, all work is refused at once. The bridge must outlive the broker.
  void open(server::Broker& broker);
  void close();

  /// These throw HttpError, also for a CommandError of the work's and if the engine takes too long.
  void visit(const Caller& caller, Purpose purpose, absl::FunctionRef<void(const Visit&)> work);
  /// For work that needs no user.
  void look(absl::FunctionRef<void(server::Broker&)> work);

  void post(std::function<void()> work) const { post_(std::move(work)); }

 private:
  enum class Stage : uint8_t { posted, committing, done, abandoned };

  struct Ticket {
    Stage stage = Stage::posted;
    std::optional<HttpError> error;
  };

  /// A session with no output. It is closed at once, and the engine ends it when its batch is committed.
  struct Errand final : Transport {
    Errand(Bridge& owner, std::shared_ptr<Ticket> awaited)
        : bridge{owner}, ticket{std::move(awaited)}, session{owner.broker_->engine(), *this} {}

    void send(Output& /*output*/, size_t /*size*/) override {}
    bool has_hung_up() override { return false; }
    void close() override { bridge.finish(*this); }

    Bridge& bridge;
    std::shared_ptr<Ticket> ticket;
    Session session;
  };

  void cross(Purpose purpose, absl::FunctionRef<void(Session&)> work);
  void start(const std::shared_ptr<Ticket>& ticket, Purpose purpose, absl::FunctionRef<void(Session&)> work);
  void finish(const Errand& errand);

  Post post_;
  std::mutex mutex_;
  std::condition_variable changed_;
  server::Broker* broker_ = nullptr;
  bool is_closed_ = false;
  std::list<Errand> errands_;
};

}  // namespace millrace::web

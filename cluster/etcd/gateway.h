#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cluster/etcd/channel.h"

namespace millrace::cluster::etcd {

/// Calls to etcd's JSON gateway, on the member whose turn it is. It logs in as needed, and keeps its connection.
class Gateway {
 public:
  using Reader = std::function<void(const nlohmann::json&)>;

  Gateway(Endpoints& endpoints, Duration patience) : endpoints_{endpoints}, patience_{patience} {}

  /// Gives `read` each message of the answer, of which there is at least one. If it is `endless`, only the first must
  /// come in time. The request is sent again only if etcd has turned its token down. Throws Error, and ends the
  /// member's turn if that is to blame.
  void call(View path, const nlohmann::json& request, const Reader& read, bool endless = false);

  void set_patience(Duration patience) { patience_ = patience; }
  /// Any thread may ask whether the latest call went to a member whose turn is over.
  bool is_out_of_turn() const { return turn_ != endpoints_.turn(); }
  const Channel& channel() const { return channel_; }

 private:
  void send(View path, const nlohmann::json& request, const Reader& read, Duration patience, bool endless);
  void send_logged_in(View path, const nlohmann::json& request, const Reader& read, bool endless);
  void log_in();

  Endpoints& endpoints_;
  Duration patience_;
  Channel channel_;
  std::atomic<uint64_t> turn_ = 0;
  std::optional<Bytes> token_;  // Empty if etcd asks for none.
  std::optional<Error> refused_login_;
  Instant next_login_at_;
};

}  // namespace millrace::cluster::etcd

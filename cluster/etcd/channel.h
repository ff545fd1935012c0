#pragma once

#include <future>

#include "cluster/etcd/endpoints.h"

namespace millrace::cluster::etcd {

/// One connection at a time, with or without TLS. Each wait ends at the deadline, or when another thread interrupts it.
/// A call that throws Error leaves it closed. The thread must block or ignore SIGPIPE.
class Channel {
 public:
  Channel();
  Channel(const Channel&) = delete;
  ~Channel();

  void set_deadline(Instant deadline) { deadline_ = deadline; }
  /// Ends the present wait, or else the next. Any thread may call it.
  void interrupt() const;
  /// Returns whether there was an interruption that no wait has met.
  bool take_interruption() const;

  void open(const Endpoint& endpoint, Endpoints& endpoints);
  void close() { stream_.reset(); }
  /// Whether it is open, and the other end has neither closed it nor said anything unasked.
  bool is_idle() const;

  void write(View bytes);
  /// Waits for at least one byte.
  Bytes read();

 private:
  struct Free {
    void operator()(BIO* stream) const;
  };

  std::vector<Bytes> resolve(const Bytes& host);
  void start_tls(const Bytes& host, SSL_CTX& context);
  void connect();
  void wait_to_retry();
  int socket() const;
  [[noreturn]] void fail(const Bytes& cause, Error::Kind kind = Error::Kind::failed);

  int interruptions_;
  Instant deadline_;
  std::unique_ptr<BIO, Free> stream_;
  std::map<Bytes, std::future<std::vector<Bytes>>> lookups_;
  std::map<Bytes, std::vector<Bytes>> last_addresses_;
};

}  // namespace millrace::cluster::etcd

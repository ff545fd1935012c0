#pragma once

#include "tests/simulation/ledger.h"
#include "tests/world/world.h"

namespace millrace::test {

/// Keeps using a group, one request at a time, and tells the ledger what it hears. When a connection closes, hangs or
/// gives an error, it tries any machine next, unless one was named: no client may be misled by one that does not lead.
class GroupClient {
 public:
  enum class Job : uint8_t { producer, worker, reader, subscriber };

  GroupClient(sim::World& world, Ledger& ledger, Tally& tally, Job job)
      : world_{world}, ledger_{ledger}, tally_{tally}, job_{job} {}

  /// Takes the replies that have come, and sends the next request if it is time. Throws SimulationFailure.
  void step();

 private:
  void send_request();
  void produce();
  void expect(size_t replies, std::function<void(const Resp&)> on_answer);
  void take(const Resp& reply);
  void hang_up();

  sim::World& world_;
  Ledger& ledger_;
  Tally& tally_;
  Job job_;
  std::optional<sim::Client> connection_;
  Bytes redirected_to_;
  size_t awaited_ = 0;  // Only the last of these replies counts.
  std::function<void(const Resp&)> on_answer_;
  Bytes message_;  // That the request writes, if any.
  Instant gives_up_at_;
};

}  // namespace millrace::test

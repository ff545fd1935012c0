#include "tests/simulation/group_client.h"

#include <fmt/core.h>

namespace millrace::test {

using namespace std::chrono_literals;

void GroupClient::step() {
  while (connection_) {
    const std::optional<Resp> reply = connection_->take_reply();
    if (!reply) break;
    take(*reply);
  }
  if (connection_ && (connection_->is_closed() || world_.now() > gives_up_at_)) {
    if (awaited_ > 0 && !message_.empty()) ++tally_["writes left in doubt"];
    hang_up();
  }
  if (!connection_) {
    const auto choice = static_cast<ptrdiff_t>(world_.random.below(world_.machines.size()));
    const Bytes named = std::exchange(redirected_to_, {});
    connection_.emplace(world_, world_.network,
                        named.empty() ? std::next(world_.machines.begin(), choice)->address() : named);
  }
  if (awaited_ == 0 && world_.random.below(4) == 0) send_request();
  if (awaited_ == 0) gives_up_at_ = world_.now() + 1s;
}

void GroupClient::hang_up() {
  connection_.reset();
  awaited_ = 0;
}

void GroupClient::expect(size_t replies, std::function<void(const Resp&)> on_answer) {
  awaited_ = replies;
  on_answer_ = std::move(on_answer);
  gives_up_at_ = world_.now() + world_.between(500ms, 8s);
}

void GroupClient::take(const Resp& reply) {
  if (reply.elements.size() == 3 && reply.elements[0].text == "message") {
    ++tally_["published messages heard"];
    return ledger_.confirm(reply.elements[2].text, "published");
  }
  if (reply.marker == '-' && reply.text.starts_with("MOVED"))
    redirected_to_ = reply.text.substr(reply.text.rfind(' ') + 1);
  if (--awaited_ > 0) return;
  if (reply.marker != '-') return on_answer_(reply);
  ++tally_["error: " + reply.text.substr(0, reply.text.find(' '))];
  if (!message_.empty()) ledger_.refuse(message_);
  hang_up();
}

void GroupClient::send_request() {
  message_.clear();
  switch (job_) {
    case Job::producer:
      return produce();
    case Job::worker:
      connection_->send({"BLMOVE", ledger_.key("todo"), ledger_.key("done"), "LEFT", "RIGHT", "0.4"});
      return expect(1, [this](const Resp& job) {
        if (job.null) return;
        ++tally_["jobs taken"];
        ledger_.take(job.text);
      });
    case Job::reader:
      connection_->send(fmt::format("MULTI\r\nLLEN {0}\r\nLINDEX {0} -1\r\nEXEC", ledger_.key("log")));
      return expect(4, [this](const Resp& both) {
        if (both.elements.at(1).null) return;
        ++tally_["reads"];
        ledger_.confirm_place(both.elements[1].text, std::stoul(both.elements[0].text), "read");
        if (world_.random.below(20) == 0) hang_up();
      });
    case Job::subscriber:
      connection_->send({"SUBSCRIBE", ledger_.key("news")});
      return expect(2, nullptr);  // It listens until it gives up.
  }
}

void GroupClient::produce() {
  Random& random = world_.random;
  message_ = ledger_.issue(1 + random.below(random.below(16) == 0 ? 10 * kib : 200));
  const auto confirm = [this](const Resp& /*reply*/) {
    ++tally_["writes acknowledged"];
    ledger_.confirm(message_, "acknowledged");
  };
  switch (random.below(6)) {
    case 0:
      connection_->send({"RPUSH", ledger_.key("todo"), message_});
      return expect(1, confirm);
    case 1:
      connection_->send({"QDELAY", ledger_.key("later"), "*", "IN", std::to_string(random.below(3000)), "RPUSH",
                         ledger_.key("due"), message_});
      return expect(1, confirm);
    case 2:
      connection_->send(fmt::format("MULTI\r\nRPUSH {1} {0}\r\nPUBLISH {2} {0}\r\nSET {3} {0} PX 300\r\nEXEC", message_,
                                    ledger_.key("log"), ledger_.key("news"), ledger_.key("last")));
      return expect(5, confirm);
    default:
      connection_->send({"RPUSH", ledger_.key("log"), message_});
      return expect(1, [this, confirm](const Resp& length) {
        confirm(length);
        ledger_.confirm_place(message_, std::stoul(length.text), "acknowledged");
      });
  }
}

}  // namespace millrace::test

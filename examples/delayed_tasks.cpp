// A delayed-task scheduler. QDELAY keeps each task in a sorted set, and the broker moves it to a list when it is due.
// The worker is an ordinary BLPOP loop: nobody polls.

#include <chrono>

#include "examples/client.h"

namespace millrace::examples {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::system_clock;  // Due times are wall-clock times.

struct Task {
  std::string id;
  std::chrono::milliseconds delay;
  std::string payload;
};

void delayed_tasks(int port) {
  const auto later = unique_name("later");
  const auto ready = unique_name("ready");
  const Task welcome{"welcome:42", 200ms, "send the welcome mail"};
  const Task invoice{"invoice:42", 500ms, "send the invoice"};
  const Task reminder{"reminder:42", 800ms, "send a payment reminder"};
  const Task survey{"survey:42", 900ms, "ask for feedback"};

  Client scheduler(port);
  const auto start = Clock::now();
  for (const Task& task : {survey, welcome, reminder, invoice}) {
    scheduler.call({"QDELAY", later, task.id, "IN", std::to_string(task.delay.count()), "RPUSH", ready, task.payload});
    fmt::print("scheduled {} in {} ms\n", task.id, task.delay.count());
  }

  // A task is a member of the set until it fires, so ZREM cancels it. A reply of 1 promises that it will not fire.
  require(scheduler.call({"ZREM", later, reminder.id}).integer == 1, "the reminder could not be cancelled");
  fmt::print("cancelled {}\n", reminder.id);

  Client worker(port);
  for (const Task& expected : {welcome, invoice, survey}) {
    const Reply popped = worker.call({"BLPOP", ready, "5"});  // [list, payload], or nil after five seconds
    const auto elapsed = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - start);
    require(!popped.elements.empty(), "a task never arrived");
    fmt::print("after {} ms the worker gets \"{}\"\n", elapsed.count(), popped[1].text);
    require(popped[1].text == expected.payload, "that is not the task that was due");
    require(elapsed >= expected.delay, "the task arrived early");
  }

  // A recurring task stays in the set between its ticks. A calendar rule would be: CRON "0 9 * * 1-5" TZ Europe/Paris.
  scheduler.call({"QDELAY", later, "poll", "EVERY", "50", "TIMES", "3", "RPUSH", ready, "poll the bank"});
  for (int tick = 1; tick <= 3; ++tick) {
    const Reply popped = worker.call({"BLPOP", ready, "5"});
    require(!popped.elements.empty(), "a tick never arrived");
    fmt::print("tick {}: the worker gets \"{}\"\n", tick, popped[1].text);
  }

  require(scheduler.call({"EXISTS", later, ready}).integer == 0, "a task was left behind");
  fmt::print("Every task but the cancelled one ran, in due order.\n");
}

}  // namespace
}  // namespace millrace::examples

int main(int argc, char** argv) { return millrace::examples::run(argc, argv, millrace::examples::delayed_tasks); }

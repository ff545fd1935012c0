#include "cluster/replication/epochs.h"

namespace millrace::cluster {
namespace {

constexpr View history_key = "epochs";

uint64_t end_of(const LogSummary& log, Epochs::const_iterator epoch) {
  return ++epoch == log.epochs.end() ? log.position : epoch->first_position - 1;
}

}  // namespace

void BeginEpoch::apply(EpochHistory& history) const {
  if (forgets_earlier) history.epochs.clear();
  if (history.epochs.size() >= most_epochs_kept) history.epochs.erase(history.epochs.begin());
  history.epochs.push_back(epoch);
}

const Epochs& epochs_in(const Keyspace& keyspace) {
  static const Epochs none;
  const Value* value = keyspace.find({log_database, history_key});
  return value && &value->type() == &type_of<EpochHistory> ? content_of<EpochHistory>(*value).epochs : none;
}

void begin_epoch(Keyspace& keyspace, const BeginEpoch& start) {
  Write<EpochHistory>{keyspace, log_database, history_key}.emit_quietly(start);
}

std::optional<Agreement> compare_logs(const LogSummary& own, const LogSummary& leaders) {
  for (auto mine = own.epochs.end(); mine != own.epochs.begin();) {
    const auto theirs = std::ranges::find(leaders.epochs, (--mine)->token, &Epoch::token);
    if (theirs == leaders.epochs.end()) continue;
    return Agreement{std::min(end_of(own, mine), end_of(leaders, theirs)),
                     std::ranges::any_of(theirs + 1, leaders.epochs.end(), &Epoch::is_forced)};
  }
  return std::nullopt;
}

}  // namespace millrace::cluster

#include "broker/shortage/candidates.h"

#include "broker/keyspace/queueing.h"
#include "broker/limits/limit.h"

namespace millrace::shortage {
namespace {

constexpr int buckets_per_survey = 64;

}  // namespace

Candidates::Candidates(Keyspace& keyspace, const Registry& registry, bool needs_expiry)
    : keyspace_{keyspace}, registry_{registry}, needs_expiry_{needs_expiry} {
  keyspace.report_to(this);
}

void Candidates::survey() {
  for (int buckets = 0; buckets < buckets_per_survey && !is_complete(); ++buckets) {
    survey_cursor_ = keyspace_.scan(survey_db_, survey_cursor_,
                                    [&](const Value& value) { on_key({survey_db_, value.key()}, &value); });
    if (survey_cursor_ == 0) ++survey_db_;
  }
}

Candidates::Key Candidates::next() {
  auto found = hashes_[last_.db].upper_bound(last_.hash);
  while (found == hashes_[last_.db].end()) {
    last_.db = (last_.db + 1) % database_count;
    found = hashes_[last_.db].begin();
  }
  last_.hash = *found;
  return last_;
}

const Value* Candidates::find(Key key) const {
  const Value* value = keyspace_.find_by_hash(key.db, key.hash);
  return value && is_eligible(*value) && !limits::limit_of(keyspace_, key.db, value->key()) ? value : nullptr;
}

bool Candidates::is_eligible(const Value& value) const {
  return (!needs_expiry_ || value.expires_at() != never) && registry_.facet<Queueing>(value.type()) == nullptr;
}

void Candidates::on_key(const KeyName& key, const Value* value) {
  if (key.db >= database_count) return;
  if (value && is_eligible(*value)) {
    size_ += hashes_[key.db].insert(key.hash).second ? 1 : 0;
  } else {
    size_ -= hashes_[key.db].erase(key.hash);
  }
}

void Candidates::on_clear(int db) {
  if (db < database_count) size_ -= std::exchange(hashes_[db], {}).size();
}

void Candidates::on_swap(int db, int other) {
  if (db >= database_count) return;
  hashes_[db].swap(hashes_[other]);
  if (is_complete()) return;
  survey_db_ = 0;
  survey_cursor_ = 0;
}

}  // namespace millrace::shortage

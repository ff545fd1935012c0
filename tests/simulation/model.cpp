#include "tests/simulation/model.h"

#include <algorithm>
#include <utility>

namespace millrace::test {
namespace {

using std::to_string;

constexpr size_t largest_payload = 200 * kib;  // Its batch is committed in the background.

constexpr View run_commands =
    "local at = 1 while ARGV[at] do local size = tonumber(ARGV[at]) redis.call(unpack(ARGV, at + 1, at + size)) "
    "at = at + size + 1 end return {1}";

// Most are packed into pages, and some are blobs.
View draw_payload(Random& random, bool may_be_large) {
  static const Bytes letters = [] {
    Random source{1};
    Bytes text(2 * largest_payload, '\0');
    for (char& letter : text) letter = static_cast<char>('a' + source.below(26));
    return text;
  }();
  const size_t usual = 16 + random.below(random.below(10) == 0 ? 5000 : 600);
  const size_t size = may_be_large && random.below(40) == 0 ? random.below(largest_payload) : usual;
  return View{letters}.substr(random.below(largest_payload), size);
}

void keep_last(auto& items, size_t count) { items.erase(items.begin(), items.end() - std::min(count, items.size())); }

auto take_first(auto& items) {
  const auto first = items.front();
  items.erase(items.begin());
  return first;
}

}  // namespace

class Model::Step {
 public:
  Step(Random& source, Millis now, uint64_t& last_id)
      : random{source}, now_{now}, last_id_{last_id}, is_script_{source.below(16) == 0} {}

  Item new_item(bool may_be_large = false) { return {++last_id_, draw_payload(random, may_be_large)}; }
  Millis new_deadline() { return now_ + static_cast<Millis>(random.below(500)) * tick.count() + tick.count() / 2; }

  void add(std::initializer_list<View> words) {
    if (!is_script_) {
      transaction_ += encode_request(words);
      return;
    }
    arguments_.push_back(to_string(words.size()));
    arguments_.insert(arguments_.end(), words.begin(), words.end());
  }

  Bytes request() const {
    if (!is_script_) return "MULTI\r\n" + transaction_ + "EXEC\r\n";
    std::vector<View> words{"EVAL", run_commands, "0"};
    words.insert(words.end(), arguments_.begin(), arguments_.end());
    return encode_request(words);
  }

  Random& random;

 private:
  Millis now_;
  uint64_t& last_id_;
  bool is_script_;
  Bytes transaction_;
  std::vector<Bytes> arguments_;
};

Bytes Model::step(Random& random, Millis now) {
  constexpr std::array changes{&Model::change_lists,       &Model::change_lists,  &Model::change_collections,
                               &Model::change_collections, &Model::change_stream, &Model::change_stream,
                               &Model::change_texts,       &Model::schedule};
  pass_time(now);
  Step step{random, now, last_id_};
  step.add({"INCR", "steps"});
  for (size_t count = 1 + random.below(3); count > 0; --count) (this->*changes[random.below(changes.size())])(step);
  return step.request();
}

void Model::pass_time(Millis now) {
  std::erase_if(jobs_, [&](const Item& job) { return job.deadline < now; });
  for (auto& text : texts_) {
    if (text && text->deadline < now) text.reset();
  }
  while (!later_.empty() && later_.front().deadline < now) due_.push_back(take_first(later_));
  keep_last(due_, 6);
}

void Model::change_lists(Step& step) {
  const uint64_t choice = step.random.below(16);
  if (choice < 3 && !queue_.empty()) {
    step.add({"LMOVE", "queue", "working", "LEFT", "RIGHT"});
    step.add({"LTRIM", "working", "-6", "-1"});
    working_.push_back(take_first(queue_));
    keep_last(working_, 6);
  } else if (choice == 3 && !queue_.empty()) {
    step.add({"COPY", "queue", "copy", "REPLACE"});
    copy_ = queue_;
  } else if (choice < 7) {
    step.add({"RPUSH", "archive", archive_.emplace_back(step.new_item()).payload});
    step.add({"LTRIM", "archive", "-60", "-1"});
    keep_last(archive_, 60);
  } else {
    step.add({"RPUSH", "queue", queue_.emplace_back(step.new_item()).payload});
    step.add({"LTRIM", "queue", "-30", "-1"});
    keep_last(queue_, 30);
  }
}

void Model::change_collections(Step& step) {
  constexpr size_t most = 12;
  Item item = step.new_item();
  const Bytes id = to_string(item.id);
  const uint64_t choice = step.random.below(7);
  if (choice < 2) {
    step.add({"HSET", "jobs", id, item.payload});
    if (choice == 0)
      step.add({"HPEXPIREAT", "jobs", to_string(item.deadline = step.new_deadline()), "FIELDS", "1", id});
    jobs_.push_back(item);
    if (jobs_.size() > most) step.add({"HDEL", "jobs", to_string(take_first(jobs_).id)});
  } else if (choice == 6) {
    step.add({"BF.ADD", "filter", id});
    filter_.push_back(item);
    keep_last(filter_, 3);
  } else if (std::ranges::count(choice < 4 ? tags_ : ranks_, item.payload, &Item::payload) > 0) {
    return;
  } else if (choice < 4) {
    step.add({"SADD", "tags", tags_.emplace_back(item).payload});
    if (tags_.size() > most) step.add({"SREM", "tags", take_first(tags_).payload});
  } else {
    step.add({"ZADD", "ranks", id, ranks_.emplace_back(item).payload});
    if (ranks_.size() > most) step.add({"ZPOPMIN", "ranks"});
    keep_last(ranks_, most);
  }
}

void Model::change_texts(Step& step) {
  const size_t index = step.random.below(texts_.size());
  Item& text = texts_[index].emplace(step.new_item(true));
  step.add({"SET", "draft", text.payload});
  if (step.random.below(2) == 0) step.add({"PEXPIREAT", "draft", to_string(text.deadline = step.new_deadline())});
  step.add({"RENAME", "draft", "text:" + to_string(index)});
}

void Model::change_stream(Step& step) {
  const auto id_of = [](const Item& entry) { return to_string(entry.id) + "-0"; };
  if (!std::exchange(has_group_, true)) {
    step.add({"XGROUP", "CREATE", "events", "group", "0", "MKSTREAM"});
    // A restart renews leases, so none may run out: when it did would depend on the crashes.
    step.add({"QPOLICY", "events", "group", "LEASE", "4000000000", "MAXDELIVERIES", "3", "DEAD", "dead"});
  }
  const uint64_t choice = step.random.below(8);
  if (choice < 4 && entries_.size() < 20) {
    const Item& entry = entries_.emplace_back(step.new_item());
    step.add({"XADD", "events", id_of(entry), "body", entry.payload});
  } else if (choice < 6 && pending_ < entries_.size()) {
    step.add({"XREADGROUP", "GROUP", "group", "worker", "COUNT", "1", "STREAMS", "events", ">"});
    ++pending_;
  } else if (pending_ > 0) {
    --pending_;
    const Item entry = take_first(entries_);
    if (choice == 7) {
      step.add({"XNACK", "events", "group", "FATAL", "IDS", "1", id_of(entry)});
      step.add({"XTRIM", "dead", "MAXLEN", "4"});
      dead_.push_back(entry);
      keep_last(dead_, 4);
    }
    step.add({"XACK", "events", "group", id_of(entry)});
    step.add({"XDEL", "events", id_of(entry)});
  }
}

void Model::schedule(Step& step) {
  Item message = step.new_item();
  message.deadline = step.new_deadline();
  step.add({"QDELAY", "later", to_string(message.id), "AT", to_string(message.deadline), "XADD", "due", "MAXLEN", "6",
            "*", "body", message.payload});
  later_.insert(std::ranges::upper_bound(later_, message.deadline, {}, &Item::deadline), message);
}

size_t Model::steps_kept(const Ask& ask) {
  const Resp steps = ask({"GET", "steps"});
  return steps.null ? 0 : std::stoul(steps.text);
}

std::optional<Bytes> Model::find_difference(const Ask& ask, Millis now) {
  pass_time(now);
  const auto has_payload = [](const Resp& found, const Item& item) { return found.text == item.payload; };
  const auto has_id = [](const Resp& found, const Item& item) { return found.text == to_string(item.id); };
  const auto has_body = [](const Resp& found, const Item& item) {
    return found.elements.at(1).elements.at(1).text == item.payload;
  };
  const auto is_row_of = [](const Resp& found, const Item& item) {
    return found.elements.at(0).text == to_string(item.id) + "-0";
  };
  std::optional<Bytes> difference;
  const auto expect = [&](View key, bool holds) {
    if (!holds) difference = key;
  };
  const auto expect_items = [&](std::initializer_list<View> request, std::span<const Item> items, auto matches) {
    const Resp reply = ask(request);
    expect(request.begin()[1], reply.marker == '*' && std::ranges::equal(reply.elements, items, matches));
  };

  expect_items({"LRANGE", "queue", "0", "-1"}, queue_, has_payload);
  expect_items({"LRANGE", "working", "0", "-1"}, working_, has_payload);
  expect_items({"LRANGE", "copy", "0", "-1"}, copy_, has_payload);
  expect_items({"LRANGE", "archive", "0", "-1"}, archive_, has_payload);
  expect_items({"ZRANGE", "ranks", "0", "-1"}, ranks_, has_payload);
  expect_items({"ZRANGE", "later", "0", "-1"}, later_, has_id);
  expect_items({"XRANGE", "events", "-", "+"}, entries_, has_body);
  expect_items({"XRANGE", "dead", "-", "+"}, dead_, has_body);
  expect_items({"XRANGE", "due", "-", "+"}, due_, has_body);
  if (has_group_) expect_items({"XPENDING", "events", "group", "-", "+", "99"}, {entries_.data(), pending_}, is_row_of);
  expect_items({"HVALS", "jobs"}, jobs_, has_payload);
  const Resp tags = ask({"SMEMBERS", "tags"});
  expect("tags", std::ranges::is_permutation(
                     tags.elements, tags_, {}, [](const Resp& tag) { return View{tag.text}; }, &Item::payload));
  for (const Item& item : filter_) expect("filter", ask({"BF.EXISTS", "filter", to_string(item.id)}).text == "1");
  for (size_t i = 0; i < texts_.size(); ++i) {
    const Bytes key = "text:" + to_string(i);
    const Resp text = ask({"GET", key});
    expect(key, texts_[i] ? text.text == texts_[i]->payload : text.null);
  }
  return difference;
}

}  // namespace millrace::test

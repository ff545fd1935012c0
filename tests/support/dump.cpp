#include "tests/support/dump.h"

#include <algorithm>
#include <stdexcept>

#include "broker/limits/limits.h"

namespace millrace::test {
namespace {

// A consumer's last poll is volatile, and the shape of a tree is not data.
void blank_volatile_fields(Resp& reply) {
  for (size_t i = 0; i < reply.elements.size(); ++i) {
    const Bytes& text = reply.elements[i].text;
    const bool is_volatile = text == "seen-time" || text == "hold-reason" || text.starts_with("radix-tree-");
    if (is_volatile && i + 1 < reply.elements.size()) reply.elements[i + 1].text = "?";
    blank_volatile_fields(reply.elements[i]);
  }
}

// The order of a large hash or set is not data.
Resp sorted(Resp reply) {
  std::ranges::sort(reply.elements, {}, &Resp::text);
  return reply;
}

Resp read_hash(const Ask& ask, const Bytes& key) {
  Resp fields = sorted(ask({"HKEYS", key}));
  for (Resp& field : fields.elements) {
    field.text +=
        "=" + ask({"HGET", key, field.text}).text + ask({"HPEXPIRETIME", key, "FIELDS", "1", field.text}).render();
  }
  return fields;
}

// Only a payload of Millrace's own kind has more to show: commands, rules and their progress.
Resp read_sorted_set(const Ask& ask, const Bytes& key) {
  Resp members = ask({"ZRANGE", key, "0", "-1", "WITHSCORES"});
  if (Resp payload = ask({"DUMP", key}); payload.text.starts_with('\xc8')) members.elements.push_back(payload);
  return members;
}

Resp read_value(const Ask& ask, const Bytes& key) {
  const Bytes type = ask({"TYPE", key}).text;
  if (type == "string") return ask({"GET", key});
  // No command lists what a filter holds, so this is a sample.
  if (type == "MBbloom--") return ask({"BF.MEXISTS", key, "a", "b", "c", "d", "e", "f", "0", "1", "2", "3"});
  if (type == "list") return ask({"LRANGE", key, "0", "-1"});
  if (type == "hash") return read_hash(ask, key);
  if (type == "set") return sorted(ask({"SMEMBERS", key}));
  if (type == "zset") return read_sorted_set(ask, key);
  if (type != "stream") throw std::runtime_error{"no way to dump a key of type " + type};
  Resp stream = ask({"XINFO", "STREAM", key, "FULL", "COUNT", "0"});
  blank_volatile_fields(stream);
  for (const Resp& group : ask({"XINFO", "GROUPS", key}).elements) {
    stream.elements.push_back(ask({"QINFO", key, "GROUP", group.elements.at(1).text}));
    blank_volatile_fields(stream.elements.back());
  }
  return stream;
}

}  // namespace

Bytes dump_data(const Ask& ask) {
  Bytes dumped;
  for (int db = 0; db < 16; ++db) {
    if (ask({"SELECT", std::to_string(db)}).marker == '-' && db > 0) break;  // A shard has only the first.
    Resp keys = ask({"KEYS", "*"});
    if (keys.marker != '*') throw std::runtime_error{"cannot list keys: " + keys.render()};
    std::ranges::sort(keys.elements, {}, &Resp::text);
    for (const Resp& key : keys.elements) {
      dumped += std::to_string(db) + " " + key.text + " " + read_value(ask, key.text).render();
      const Bytes expiry = ask({"PEXPIRETIME", key.text}).text;
      dumped += expiry == "-1" ? "\n" : " until " + expiry + "\n";
    }
  }
  return dumped;
}

Bytes dump_limits(const Ask& ask, const Keyspace& keyspace) {
  Bytes dumped;
  for (int db = 0; db < database_count; ++db) {
    std::vector<Bytes> names = limits::limited_names(keyspace, db);
    std::ranges::sort(names);
    for (const Bytes& name : names) {
      ask({"SELECT", std::to_string(db)});
      Resp facts = ask({"QINFO", name});
      facts.elements.resize(8);  // Type, depth, bytes and limit. What follows is volatile.
      dumped += std::to_string(db) + " " + name + " " + facts.render() + "\n";
    }
  }
  return dumped;
}

}  // namespace millrace::test

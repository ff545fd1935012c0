#include "broker/limits/demand.h"
#include "queues/commands.h"
#include "queues/effects.h"

namespace millrace::queues {
namespace {

template <End To>
size_t push(const Write<List>& list, Words elements) {
  for (const View element : elements) list.emit(Push{To, element});
  return list->size();
}

template <End To>
size_t push_if_exists(const Write<List>& list, Words elements) {
  return list.exists() ? push<To>(list, elements) : 0;
}

void push_demand(Demand& demand, const Write<List>& list, Words elements) {
  list.check_type();
  for (const View element : elements) demand.add(element.size());
}

void push_if_exists_demand(Demand& demand, const Write<List>& list, Words elements) {
  if (list.exists()) push_demand(demand, list, elements);
}

// The elements go to the reply straight from their pages, and only then are they popped.
void pop_one(Reply& reply, const Write<List>& list, End from) {
  reply.bulk(list->peek(from));
  list.emit(Pop{from, 1});
}

void pop_many(Reply& reply, const Write<List>& list, End from, size_t wanted) {
  const size_t count = std::min(wanted, list->size());
  reply.array(count);
  list->walk(from, 0, count, [&](View element) {
    reply.bulk(element);
    return true;
  });
  if (count > 0) list.emit(Pop{from, count});
}

template <End From>
void pop(Reply& reply, const Write<List>& list, std::optional<PopCount> count) {
  if (count) {
    list.exists() ? pop_many(reply, list, From, count->value) : reply.null_array();
  } else {
    list.exists() ? pop_one(reply, list, From) : reply.null();
  }
}

// Starts the reply of a pop from several lists with the name of the first that has elements, and returns that one.
const Write<List>* open_first_ready(Reply& reply, std::span<const Write<List>> lists) {
  const auto ready = std::ranges::find_if(lists, &Write<List>::exists);
  if (ready == lists.end()) return nullptr;
  reply.array(2);
  reply.bulk(ready->name());
  return &*ready;
}

template <End From>
OrWait<Replied> blocking_pop(Reply& reply, const Many<Write<List>>& lists, Timeout timeout) {
  const Write<List>* list = open_first_ready(reply, lists);
  if (list == nullptr) return Wait{lists, timeout};
  pop_one(reply, *list, From);
  return Replied{};
}

void lmpop(Reply& reply, const Counted<Write<List>>& lists, End from, MultiPopCount count) {
  const Write<List>* list = open_first_ready(reply, lists);
  list ? pop_many(reply, *list, from, count.value) : reply.null_array();
}

OrWait<Replied> blmpop(Reply& reply, Timeout timeout, const Counted<Write<List>>& lists, End from,
                       MultiPopCount count) {
  const Write<List>* list = open_first_ready(reply, lists);
  if (list == nullptr) return Wait{lists, timeout};
  pop_many(reply, *list, from, count.value);
  return Replied{};
}

void lmove(Reply& reply, const Write<List>& source, const Write<List>& destination, End from, End to) {
  if (!source.exists()) {
    reply.null();
  } else if (source.name() != destination.name()) {
    destination.emit(Push{to, source->peek(from)});
    pop_one(reply, source, from);
  } else {
    reply.bulk(source->peek(from));
    source.emit(Rotate{from, to});
    source.announce(List::event_class, Push{to}.event());
    source.announce(List::event_class, Pop{from}.event());
  }
}

OrWait<Replied> blmove(Reply& reply, const Write<List>& source, const Write<List>& destination, End from, End to,
                       Timeout timeout) {
  if (!source.exists()) {
    Wait wait{source, timeout};
    wait.gives_null_bulk = true;
    return wait;
  }
  lmove(reply, source, destination, from, to);
  return Replied{};
}

void rpoplpush(Reply& reply, const Write<List>& source, const Write<List>& destination) {
  lmove(reply, source, destination, End::right, End::left);
}

OrWait<Replied> brpoplpush(Reply& reply, const Write<List>& source, const Write<List>& destination, Timeout timeout) {
  return blmove(reply, source, destination, End::right, End::left, timeout);
}

}  // namespace

void declare_queue_commands(const Registry::Group& group) {
  using enum Flags;
  constexpr View elements = "key element [element ...]";
  group.add<push<End::left>, push_demand>(
      {"LPUSH", elements, "Adds elements at the head of a list.", fast | grows | blind});
  group.add<push<End::right>, push_demand>(
      {"RPUSH", elements, "Adds elements at the tail of a list.", fast | grows | blind});
  group.add<push_if_exists<End::left>, push_if_exists_demand>(
      {"LPUSHX", elements, "Adds elements at the head of a list that exists.", fast | grows | blind});
  group.add<push_if_exists<End::right>, push_if_exists_demand>(
      {"RPUSHX", elements, "Adds elements at the tail of a list that exists.", fast | grows | blind});
  group.add<pop<End::left>>({"LPOP", "key [count]", "Takes elements from the head of a list.", fast | takes});
  group.add<pop<End::right>>({"RPOP", "key [count]", "Takes elements from the tail of a list.", fast | takes});
  group.add<blocking_pop<End::left>>(
      {"BLPOP", "key [key ...] timeout", "Takes the head of the first list that has one, or waits.", takes});
  group.add<blocking_pop<End::right>>(
      {"BRPOP", "key [key ...] timeout", "Takes the tail of the first list that has one, or waits.", takes});
  group.add<lmpop>({"LMPOP", "numkeys key [key ...] LEFT|RIGHT [COUNT count]",
                    "Takes elements from the first list that has any.", takes});
  group.add<blmpop>({"BLMPOP", "timeout numkeys key [key ...] LEFT|RIGHT [COUNT count]",
                     "Takes elements from the first list that has any, or waits.", takes});
  group.add<lmove>(
      {"LMOVE", "source destination LEFT|RIGHT LEFT|RIGHT", "Moves one element between lists.", takes | moves});
  group.add<blmove>({"BLMOVE", "source destination LEFT|RIGHT LEFT|RIGHT timeout",
                     "Moves one element between lists, or waits for one.", takes | moves});
  group.add<rpoplpush>(
      {"RPOPLPUSH", "source destination", "Moves the tail of one list to the head of another.", takes | moves});
  group.add<brpoplpush>({"BRPOPLPUSH", "source destination timeout",
                         "Moves the tail of one list to the head of another, or waits.", takes | moves});
}

}  // namespace millrace::queues

#pragma once

#include <any>
#include <deque>
#include <functional>
#include <memory>

#include "broker/commands/binding.h"
#include "broker/keyspace/catalog.h"

namespace millrace {

/// All that features add to the core: commands, types, effects and alarm handlers.
class Registry : public Catalog {
 public:
  using AlarmHandler = std::function<void(Keyspace&, int db, View key)>;

  /// Declares the commands of one section of the reference. That is their ACL category too, unless others are given.
  class Group {
   public:
    Group(Registry& registry, View name, View categories) : registry_{registry}, name_{name}, categories_{categories} {}

    /// The same section, for commands in other ACL categories.
    Group in_categories(View categories) const { return {registry_, name_, categories}; }

    /// `StateDemand` is for a command that adds to a queue: see Demand.
    template <auto Handler, auto StateDemand = nullptr, class Service = void>
    void add(Declaration declaration, Service* service = nullptr) const {
      using Bound = binding::Bound<Handler>;
      static_assert(Bound::template is_served_by<Service>, "The handler takes a service that was not given");
      if (Bound::blocks) declaration.flags = declaration.flags | Flags::blocking;
      Command command{.declaration = declaration,
                      .group = name_,
                      .categories = categories_,
                      .run = &Bound::run,
                      .service = service};
      if constexpr (!std::is_null_pointer_v<decltype(StateDemand)>) {
        command.state_demand = &binding::Bound<StateDemand>::run;
      }
      registry_.add(std::move(command), Bound::shapes);
    }

    /// Declares a command that is only a home for the subcommands declared after it. It gets a HELP of its own.
    void add_container(View name, View summary) const;

   private:
    Registry& registry_;
    View name_;
    View categories_;
  };

  Registry();
  ~Registry();

  Group group(View name) { return {*this, name, name}; }

  /// `handler` runs between commands, once a T's `next_alarm()` has come or `Keyspace::ring` was called. It should do
  /// a few dozen steps at most: while the next alarm is still due it is called again, in turns with the clients.
  template <ValueType T>
  void alarm(std::function<void(Write<T>)> handler) {
    alarms_[T::type_id] = [handler = std::move(handler)](Keyspace& keyspace, int db, View key) {
      handler({keyspace, db, key});
    };
  }
  const AlarmHandler& alarm_for(const Type& type) const { return alarms_[type.id]; }

  /// What crosses features goes through facets. A facet is a small struct of functions on a `const Value&`, declared
  /// in the core, that a feature fills in for its type: how to list its elements, say.
  template <class Facet>
  void add_facet(const Type& type, Facet facet) {
    facets_[type.id].emplace_back(std::move(facet));
  }
  /// Null if the type has none of this kind.
  template <class Facet>
  const Facet* facet(const Type& type) const {
    for (const std::any& held : facets_[type.id]) {
      if (const auto* found = std::any_cast<Facet>(&held)) return found;
    }
    return nullptr;
  }

  /// In order of declaration, subcommands included.
  const std::deque<Command>& commands() const { return commands_; }
  /// By id, in any letter case. Null if there is none.
  const Command* find(View id) const;
  /// The command that a request names. Refuses an unknown one.
  const Command& identify(Words words) const;
  /// The same, but it also refuses a wrong number of arguments.
  const Command& resolve(Words words) const;

 private:
  struct Index;

  void add(Command command, std::span<const Shape> shapes);

  std::deque<Command> commands_;
  std::unique_ptr<Index> index_;
  std::array<AlarmHandler, 256> alarms_;
  std::array<std::vector<std::any>, 256> facets_;
  mutable const Command* last_found_ = nullptr;
};

}  // namespace millrace

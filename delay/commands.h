#pragma once

#include "broker/commands/registry.h"

namespace millrace::delay {

struct Supplies;

/// Those that name members, or take them in no order.
void declare_member_commands(const Registry::Group& group);
/// Those that take members from the ends, as a priority queue.
void declare_pop_commands(const Registry::Group& group);
/// Those that work on a range of ranks, scores or members.
void declare_range_commands(const Registry::Group& group);
/// Unions, intersections and differences.
void declare_combine_commands(const Registry::Group& group);
void declare_delay_command(const Registry::Group& group, Supplies& supplies);
/// Refuses a command that QDELAY would not attach to a member of `set`, whatever its target holds. It must start
/// with a verb.
void check_action(Call& call, View set, Words command);

/// Tells the core how to inspect the type, and how to take it to and from its neutral form.
void add_facets(Registry& registry);

}  // namespace millrace::delay

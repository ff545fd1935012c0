#pragma once

#include "broker/commands/registry.h"
#include "streams/stream.h"

namespace millrace::streams {

/// Those that add and remove entries.
void declare_entry_commands(const Registry::Group& group);
/// XDELEX and XACKDEL.
void declare_removal_commands(const Registry::Group& group);
/// XCFGSET.
void declare_idempotency_commands(const Registry::Group& group);
/// Those that read entries, alone or in a consumer group.
void declare_read_commands(const Registry::Group& group);
/// XGROUP.
void declare_group_commands(const Registry::Group& group);
/// Those that list, acknowledge and claim pending entries.
void declare_pending_commands(const Registry::Group& group);
/// XNACK.
void declare_nack_command(const Registry::Group& group);
/// QPOLICY and QLEASE.
void declare_policy_commands(const Registry::Group& group);
/// QREDRIVE.
void declare_redrive_command(const Registry::Group& group);
/// XINFO.
void declare_info_commands(const Registry::Group& group);

/// Tells the core how to inspect the type, and how to take it to and from its neutral form.
void add_facets(Registry& registry);
/// Tells it how to see the type as a queue.
void add_queueing(Registry& registry);

/// The alarm handler.
void attend(Engine& engine, const Write<Stream>& stream);

}  // namespace millrace::streams

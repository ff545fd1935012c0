#pragma once

#include "broker/engine/engine.h"
#include "broker/keyspace/queueing.h"

namespace millrace::limits {

/// QINFO.
void declare_info_command(const Registry::Group& group);

/// Null if there is no value, or it is no queue.
inline const Queueing* queueing_of(const Engine& engine, const Value* value) {
  return value ? engine.registry().facet<Queueing>(value->type()) : nullptr;
}

}  // namespace millrace::limits

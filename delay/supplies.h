#pragma once

#include "delay/id_source.h"
#include "delay/zone.h"

namespace millrace::delay {

/// What QDELAY draws on beside the keyspace.
struct Supplies {
  IdSource ids;
  Zones zones;
};

}  // namespace millrace::delay

#pragma once

#include <span>

#include "broker/base/bytes.h"

namespace millrace::web {

struct Asset {
  View path;
  View content;
};

/// The files under ui/, and Chart.js.
std::span<const Asset> assets();

}  // namespace millrace::web

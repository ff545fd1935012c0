#pragma once

#include "broker/base/bytes.h"

namespace millrace::server {

/// Why a directive of Redis or Valkey has no setting here.
struct Omission {
  /// Globs for the names, with spaces between.
  View directives;
  View reason;
  /// It may have guarded something, so the operator must look at it.
  bool needs_attention = false;
};

/// A directive that is not known gets one too.
const Omission& omission_of(View directive);

}  // namespace millrace::server

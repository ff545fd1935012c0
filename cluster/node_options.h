#pragma once

#include "broker/base/bytes.h"

namespace millrace {
class Dialer;
}

namespace millrace::cluster {

class Coordinator;

struct NodeOptions {
  Bytes address;  // At which others reach it.
  Bytes group;    // Empty for none, as are the next two.
  Bytes cluster;
  Bytes replicaof;
  bool has_log = true;
  /// The seams. The first is needed to follow, and the second to be in a group. It must have the keys under the prefix
  /// of GroupRecords, or in a cluster under that of ClusterRecords.
  Dialer* dialer = nullptr;
  Coordinator* coordinator = nullptr;
};

}  // namespace millrace::cluster

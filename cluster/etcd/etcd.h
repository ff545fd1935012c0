#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cluster/coordinator.h"

namespace millrace::cluster {

struct EtcdOptions {
  std::vector<Bytes> urls;  // http://HOST:PORT or https://HOST:PORT. At least one.
  Bytes user;               // Empty if etcd has no passwords.
  Bytes password;
  Bytes ca_cert_file;  // Empty for the system's authorities.
  Bytes cert_file;     // With its key, for an etcd that asks clients for one.
  Bytes key_file;
};

/// Follows the keys under `prefix`, on threads of its own, and returns without waiting for etcd. They call `wake`
/// whenever `poll` has news. Destroying it gives up the lease, so that the node's key goes at once. Throws
/// std::runtime_error if a file of the options cannot be used.
std::unique_ptr<Coordinator> connect_to_etcd(EtcdOptions options, Bytes prefix, std::function<void()> wake);

}  // namespace millrace::cluster

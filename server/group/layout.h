#pragma once

#include <filesystem>

#include "server/group/group_tool.h"
#include "server/group/ports.h"

namespace millrace::group {

/// Which nodes a trial has, and where they listen. A node's port is part of who it is, so its folder remembers this.
struct Layout {
  struct Node {
    Bytes group;
    uint16_t port = 0;
    uint16_t http_port = 0;

    Bytes address() const { return "127.0.0.1:" + std::to_string(port); }
    Bytes dashboard() const { return "http://127.0.0.1:" + std::to_string(http_port); }
  };

  std::vector<Bytes> groups;
  std::vector<Node> nodes;
  uint16_t etcd_port = 0;
  uint16_t etcd_peer_port = 0;
  Bytes cluster;      // Empty for a lone group.
  size_t spares = 0;  // The last of the groups, which start with no slots.

  Bytes etcd_url() const { return "http://127.0.0.1:" + std::to_string(etcd_port); }

  /// The one that the folder has, or else a new one, with its ports reserved. Throws server::ConfigError if the trial
  /// asks for something else than the folder has.
  static Layout settle(const server::Trial& trial, ReservedPorts& ports);
};

/// A reader finds either the old text or the new.
void replace_file(const std::filesystem::path& path, View text);

}  // namespace millrace::group

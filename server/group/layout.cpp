#include "server/group/layout.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "server/config/sources.h"

namespace millrace::group {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Layout::Node, group, port, http_port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Layout, groups, nodes, etcd_port, etcd_peer_port, cluster, spares)

namespace {

constexpr size_t usual_group_size = 3;
constexpr View usual_group_name = "jobs";
constexpr size_t usual_shard_count = 3;

std::vector<Bytes> group_names(const server::Trial& trial) {
  if (trial.cluster.empty()) return {trial.group.value_or(Bytes{usual_group_name})};
  std::vector<Bytes> names(trial.shards.value_or(usual_shard_count) + trial.spares.value_or(0));
  for (char letter = 'a'; Bytes & name : names) name = letter++;
  return names;
}

Layout new_layout(const server::Trial& trial) {
  const server::Settings usual;
  const size_t first_port = trial.first_port.value_or(*usual.port);
  const size_t size = trial.nodes_per_group.value_or(usual_group_size);
  Layout layout{.groups = group_names(trial), .cluster = trial.cluster, .spares = trial.spares.value_or(0)};
  for (size_t index = 0; index < size * layout.groups.size(); ++index) {
    Layout::Node& node = layout.nodes.emplace_back(Layout::Node{layout.groups[index / size]});
    if (first_port == 0) continue;
    if (first_port + index > UINT16_MAX) throw server::ConfigError{"--port leaves too few ports for the nodes"};
    node.port = static_cast<uint16_t>(first_port + index);
    node.http_port = static_cast<uint16_t>(server::Settings::default_http_port + index);
  }
  return layout;
}

Layout saved_layout(const std::filesystem::path& path, const server::Trial& trial) {
  Layout layout;
  try {
    layout = nlohmann::json::parse(server::read_text_file(path, "the layout")).get<Layout>();
  } catch (const nlohmann::json::exception&) {
    layout.nodes.clear();
  }
  if (layout.nodes.empty() || layout.groups.size() <= layout.spares)
    throw std::runtime_error{path.native() + " is damaged"};
  const size_t size = layout.nodes.size() / layout.groups.size();
  const uint16_t first_port = layout.nodes.front().port;
  const size_t shards = layout.groups.size() - layout.spares;
  if (trial.cluster != layout.cluster) {
    throw server::ConfigError{fmt::format("{} belongs to `millrace {} try`; give another --dir", trial.dir,
                                          layout.cluster.empty() ? "group" : "cluster")};
  }
  if ((trial.group && trial.group != layout.groups.front()) || trial.shards.value_or(shards) != shards ||
      trial.spares.value_or(layout.spares) != layout.spares || trial.nodes_per_group.value_or(size) != size ||
      (trial.first_port > 0 && trial.first_port != first_port)) {
    throw server::ConfigError{fmt::format(
        "{} holds the group{} {}, with {} nodes from port {}; leave those flags out, or give another --dir", trial.dir,
        layout.groups.size() > 1 ? "s" : "", fmt::join(layout.groups, ", "), layout.nodes.size(), first_port)};
  }
  return layout;
}

}  // namespace

Layout Layout::settle(const server::Trial& trial, ReservedPorts& ports) {
  const auto path = std::filesystem::path{trial.dir} / "layout.json";
  const bool is_saved = std::filesystem::exists(path);
  Layout layout = is_saved ? saved_layout(path, trial) : new_layout(trial);
  for (Node& node : layout.nodes) {
    const auto port = ports.reserve(node.port);
    if (!port) {
      throw std::runtime_error{fmt::format("port {} is in use; {}", node.port,
                                           is_saved ? "the nodes in this folder need the ports that they had"
                                                    : "choose others with --port, or free ones with --port 0")};
    }
    node.port = *port;
  }
  for (Node& node : layout.nodes) node.http_port = ports.reserve_or_any(node.http_port);
  layout.etcd_port = ports.reserve_or_any(layout.etcd_port);
  layout.etcd_peer_port = ports.reserve_or_any(layout.etcd_peer_port);
  replace_file(path, nlohmann::json(layout).dump(2));
  return layout;
}

void replace_file(const std::filesystem::path& path, View text) {
  const Bytes draft = path.native() + ".new";
  if (!(std::ofstream{draft} << text << '\n' << std::flush)) throw_errno("cannot write " + draft);
  std::filesystem::rename(draft, path);
}

}  // namespace millrace::group

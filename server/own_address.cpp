#include "server/own_address.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/ip/udp.hpp>

#include "broker/base/host_port.h"
#include "server/config/node_values.h"

namespace millrace::server {
namespace {

using Hosts = std::vector<std::string>;

bool is_wildcard(View address) { return address == "0.0.0.0" || address == "::"; }

bool is_covered_by_wildcard(const Settings& settings, View host) {
  return std::ranges::count(settings.bind, host.find(':') == View::npos ? "0.0.0.0" : "::") > 0;
}

/// The addresses from which this machine would reach etcd, or its original. Connecting a UDP socket only picks a route.
Hosts sources_of_routes(const Settings& settings) {
  std::vector<View> targets{settings.replicaof};
  for (const View url : settings.etcd) targets.push_back(EtcdUrls::address_in(url));
  asio::io_context io;
  Hosts sources;
  for (const View target : targets) {
    const auto parts = HostPort::parse(target);
    if (!parts) continue;
    std::error_code error;
    for (const auto& found : asio::ip::udp::resolver{io}.resolve(parts->host, std::to_string(parts->port), error)) {
      asio::ip::udp::socket probe{io};
      if (!probe.connect(found, error)) sources.push_back(probe.local_endpoint().address().to_string());
    }
  }
  return sources;
}

Hosts interface_addresses() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {};
  Hosts hosts;
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || (each->ifa_flags & IFF_RUNNING) == 0) continue;
    const socklen_t size = each->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(each->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      hosts.emplace_back(text.data());
    }
  }
  freeifaddrs(list);
  return hosts;
}

std::string own_host(const Settings& settings) {
  for (const std::string& address : settings.bind) {
    if (!is_loopback(address) && !is_wildcard(address)) return address;
  }
  const bool has_wildcard = std::ranges::any_of(settings.bind, is_wildcard);
  const bool is_in_group = !settings.group.empty();
  Hosts sources = has_wildcard || is_in_group ? sources_of_routes(settings) : Hosts{};
  // In a container, etcd's name may not exist yet.
  if (sources.empty() && is_in_group) sources = interface_addresses();
  for (const std::string& source : sources) {
    const bool is_link_local = source.find('%') != std::string::npos;
    if (!is_loopback(source) && !is_link_local && is_covered_by_wildcard(settings, source)) return source;
  }

  if (is_in_group && has_wildcard) {
    spdlog::warn(
        "No route to etcd shows this node's address, so it announces a loopback one. For other machines to "
        "reach it, set announce-address");
  } else if (is_in_group && !std::ranges::all_of(sources, is_loopback)) {
    spdlog::warn(
        "etcd is not on loopback, but this node listens only there, where no other machine can reach it; "
        "set bind");
  }
  const std::string& first = settings.bind.front();
  if (!is_wildcard(first)) return first;
  return first == "::" ? "::1" : "127.0.0.1";
}

}  // namespace

std::string own_address(const Settings& settings) {
  const std::optional<uint16_t> port = settings.tls_port ? settings.tls_port : settings.port;
  // Nobody can call a broker that has only a Unix socket, but as a copy it needs a name.
  constexpr uint16_t no_port = 1;
  if (const auto given = HostAndMaybePort::parse(settings.announce_address))
    return given->spell(port.value_or(no_port));
  return HostPort{port ? own_host(settings) : "unixsocket.invalid", port.value_or(no_port)}.spell();
}

}  // namespace millrace::server

#pragma once

#include <asio/generic/stream_protocol.hpp>
#include <chrono>
#include <string>

namespace millrace {

/// TCP or Unix.
using Socket = asio::generic::stream_protocol::socket;
using Endpoint = asio::generic::stream_protocol::endpoint;

/// "127.0.0.1:6379", "[::1]:6379", or a path.
std::string to_string(const Endpoint& endpoint);

/// The port of one that is TCP.
uint16_t port_of(const Endpoint& endpoint);

/// As CLIENT LIST shows them. Both ends of a Unix socket are its path and ":0".
std::string remote_address(const Socket& socket);
std::string local_address(const Socket& socket);

/// Readies a client's socket. A peer that is silent for `keep_alive` is probed, unless that is zero.
void prepare(Socket& socket, std::chrono::seconds keep_alive);

}  // namespace millrace

#pragma once

#include <deque>

#include "benchmarks/compare/run.h"
#include "benchmarks/compare/server.h"

namespace millrace::bench {

/// A fresh etcd on loopback. One member is enough, since no write passes through it.
class Etcd : public ServerProcess {
 public:
  explicit Etcd(const std::filesystem::path& parent);

  std::string url() const;
};

/// Three fresh Millrace nodes on loopback.
class Group {
 public:
  static constexpr std::size_t size = 3;

  Group(const Etcd& etcd, std::string name, std::vector<std::string> command, const std::filesystem::path& parent);

  const std::string& name() const { return name_; }
  /// Returns once all three are in sync. The endpoint is the leader's.
  Endpoint await_leader();
  /// Fails if that leader has come to wait for fewer nodes, which would flatter it.
  void expect_whole() const;
  std::string output_tails() const;

 private:
  std::string name_;
  std::deque<ServerProcess> nodes_;
  Port leader_ = 0;
};

}  // namespace millrace::bench

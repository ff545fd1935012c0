#pragma once

#include "cluster/replication/follower.h"
#include "cluster/replication/source.h"
#include "cluster/role.h"

// The two parts that a node can play without etcd. Neither waits for the other.
namespace millrace::cluster {

/// A lone broker that has copies, or has had.
class Original final : public Role {
 public:
  Original(LocalCopy& local, Source& source) : local_{local}, source_{source} {}

  void before_commit() override;
  void after_commit() override;
  std::optional<Duration> time_to_next_work() const override { return std::nullopt; }
  void describe(Status& /*status*/) const override {}

 private:
  LocalCopy& local_;
  Source& source_;
};

/// A read-only copy, as REPLICAOF makes.
class PlainCopy final : public Role {
 public:
  PlainCopy(LocalCopy& local, Dialer& dialer, Bytes address, Bytes original, bool may_replace_data);

  void before_commit() override;
  void after_commit() override { follower_.acknowledge(); }
  std::optional<Duration> time_to_next_work() const override;
  void describe(Status& status) const override;

 private:
  LocalCopy& local_;
  Bytes original_;
  Follower follower_;
  bool has_opened_ = local_.is_open();
  bool follows_log_ = false;
  std::vector<Bytes> candidates_{original_};  // If that is in a group, the leaders that have been heard of.
  size_t next_candidate_ = 0;
};

}  // namespace millrace::cluster

#pragma once

#include "cluster/status.h"
#include "server/web/exposition.h"
#include "server/web/figures.h"

namespace millrace::cluster {
struct ClusterRecords;
}

namespace millrace::web {

/// Writes nothing for a broker that is alone.
void write_node(Exposition& out, const cluster::Status& node);

/// What a node of a cluster adds.
struct ShardFigures {
  Bytes cluster;
  std::vector<Figure> numbers;

  static ShardFigures read(const cluster::ClusterRecords& records, const cluster::Status& node);
  void write(Exposition& out) const;
};

}  // namespace millrace::web

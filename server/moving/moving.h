#pragma once

#include <functional>
#include <variant>

#include "persistence/rdb/dialect.h"
#include "persistence/tools/tools.h"
#include "server/moving/address.h"

namespace millrace {
class Registry;
}
namespace millrace::server {
struct Environment;
}

// Taking data over from Redis and handing it back, which docs/moving.md describes. Each function throws a
// std::runtime_error whose message is ready to show, and logs its progress.
namespace millrace::moving {

using Print = std::function<void(View line)>;

struct Import {
  /// A path, or a running server.
  std::variant<Bytes, Address> source;
  bool skips_unsupported = false;
  bool drops_torn_tail = false;
  /// For how long a running server must take no write before a cut-over.
  std::chrono::seconds quiet_time{2};
  /// As the settings of these names.
  size_t maxmemory = 0;
  size_t proto_max_bulk_len = 512 * mib;
  size_t client_query_buffer_limit = gib;
};

/// Fills `folder`, which must hold no data. Unless it returns, no broker will ever serve any of it.
void import_data(const Import& plan, const server::Environment& environment, persistence::Disk& folder,
                 const Print& print);

struct Export {
  Bytes path;
  rdb::Dialect dialect = rdb::common_dialect;
};

/// `registry` is the bench's catalog. Pages that the log's replay cannot keep in memory go to `scratch`.
void export_data(const persistence::Workbench& bench, const Registry& registry, persistence::Disk& folder,
                 persistence::Disk& scratch, const Export& plan);

/// Throws if an import into the folder is under way or was cut short.
void refuse_unfinished_import(persistence::Disk& folder);
/// The same, and also if a broker would start empty beside files of Redis's.
void refuse_unimported(persistence::Disk& folder);

}  // namespace millrace::moving

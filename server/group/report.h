#pragma once

#include <nlohmann/json.hpp>

#include "server/group/directory.h"
#include "server/group/survey.h"

namespace millrace::group {

struct Health {
  View name;
  int exit_status;

  bool operator==(const Health&) const = default;
};
constexpr Health healthy{"healthy", 0};
constexpr Health degraded{"degraded", 3};
constexpr Health down{"down", 4};

struct Verdict {
  Health health;
  Bytes reason;
};

Verdict judge(const cluster::GroupRecords& records);

template <class T>
nlohmann::ordered_json or_null(const std::optional<T>& value) {
  return value ? nlohmann::ordered_json(*value) : nullptr;
}

inline nlohmann::ordered_json or_null(const Bytes& text) {
  return text.empty() ? nullptr : nlohmann::ordered_json(text);
}

/// Prints a table of the nodes, and what is amiss with each.
void print_nodes(const std::vector<NodeFindings>& nodes);

/// `millrace group status`. Gives the exit status.
int print_status(Directory& directory, const server::Settings& settings, bool as_json);

}  // namespace millrace::group

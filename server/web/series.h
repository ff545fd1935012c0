#pragma once

#include <optional>
#include <vector>

#include "server/web/exposition.h"

namespace millrace::web {

/// Writes families that have one series for each of the same few things.
template <class T>
class Series {
 public:
  explicit Series(Exposition& out) : out_{out} {}

  void include(const T& item, Bytes labels) { items_.emplace_back(item, std::move(labels)); }

  /// `measure` gives a number, or an optional one.
  void write(View name, View help, auto measure) {
    out_.family(name, help);
    for (const auto& [item, labels] : items_) {
      if (const std::optional value = measure(item)) out_.sample(labels, static_cast<double>(*value));
    }
  }

 private:
  Exposition& out_;
  std::vector<std::pair<T, Bytes>> items_;
};

template <class T>
std::optional<T> only_if(bool applies, T value) {
  return applies ? std::optional{value} : std::nullopt;
}

}  // namespace millrace::web

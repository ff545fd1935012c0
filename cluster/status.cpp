#include "cluster/status.h"

#include <array>

namespace millrace::cluster {

View name_of(Phase phase) {
  constexpr std::array<View, 7> names{"loading", "seeking", "copying", "following", "leading", "stalled", "halted"};
  return names.at(static_cast<size_t>(phase));
}

}  // namespace millrace::cluster

#pragma once

#include "persistence/disk.h"

namespace millrace::moving {

/// Makes an import all or nothing. From before its first write until after its last, the folder holds a marker with
/// which no broker starts. What lies beside a marker is cleared by the destructor, or after a crash by the next import.
class Staging {
 public:
  /// Throws if the folder has data.
  explicit Staging(persistence::Disk& folder);
  Staging(const Staging&) = delete;
  ~Staging();

  /// A file that goes with the marker.
  std::unique_ptr<persistence::File> open_scratch(View purpose);
  Bytes path_of_scratch(View purpose) const;
  void commit();

 private:
  void remove_files(bool data_too);
  void remove_marker();

  persistence::Disk& folder_;
  bool is_committed_ = false;
};

}  // namespace millrace::moving

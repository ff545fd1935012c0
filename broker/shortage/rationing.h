#pragma once

#include "broker/engine/engine.h"

namespace millrace::shortage {

/// Decides which writes run while memory or disk is short. It judges a command, transaction or script whole, before
/// any of it is applied, and sorts it into one of three kinds:
///
/// - What takes work, or adds nothing, is a consumer's, and runs.
/// - Bookkeeping runs within an allowance. Workers need it around a job, but it looks just like a producer's data.
/// - All else is a producer's, and is refused.
class Rationing {
 public:
  explicit Rationing(Engine& engine) : engine_{engine} {}

  bool is_on() const { return is_on_; }
  /// Whether `admit` must see this command.
  bool concerns(const Command& command) const { return command.has(Flags::grows) || is_on_; }
  /// These refuse the call, or else EXEC's.
  void admit(const Call& call, Session& client);
  void admit(const Transaction& transaction, Session& client);
  /// A script is admitted from the start by its own declaration, or with its transaction.
  void begin_script(bool is_admitted) { script_is_admitted_ = is_admitted; }
  /// Tells it that a client's command has ended, and how large its reply is.
  void note_reply(const Command& command, size_t size) {
    if (is_on_ && command.has(Flags::takes)) [[unlikely]]
      earn(size);
  }
  /// Call it between batches.
  void update() { note(engine_.journal().shortage_for(0)); }

  /// The error for a producer of this many bytes, or nothing if there is room for them.
  View refusal_for(size_t bytes) { return error_for(look(bytes)); }

 private:
  static View error_for(Shortage shortage);
  Shortage look(size_t bytes);
  void note(Shortage shortage);
  Ration& ration_of(Session& client) const;
  bool spend(Session& client, Shortage shortage, size_t bytes);
  void earn(size_t bytes);
  void admit_take(const Call& call, Session& client);
  [[noreturn]] void refuse_write(View error);

  Engine& engine_;
  bool is_on_ = false;
  uint32_t shortages_ = 0;
  size_t earned_ = 0;  // What consumers have taken out, and nobody has written back.
  bool script_is_admitted_ = false;
};

}  // namespace millrace::shortage

#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "broker/scripting/runner.h"

namespace millrace::scripting {

struct Function {
  Script script;
  std::optional<Bytes> description;
};

struct Library {
  Bytes source;
  std::vector<Function> functions;
};

/// The libraries of FUNCTION LOAD, compiled. Their sources are values in the keyspace's hidden database, and so are
/// logged, compacted and recovered like any data.
class Functions {
 public:
  using Libraries = std::map<Bytes, Library, std::less<>>;
  /// What becomes of the libraries that are there already.
  enum class Policy : uint8_t { append, replace, flush };

  Functions(Registry& registry, Keyspace& keyspace, Runner& runner);

  /// Compiles the libraries that are in the keyspace, in place of those from before.
  void start();

  /// Adds all the libraries, or refuses and changes nothing.
  void load(Words sources, Policy policy);
  /// Returns false if there is no such library.
  bool remove(View name);
  void flush();

  Runner& runner() const { return runner_; }
  const Libraries& libraries() const { return libraries_; }
  size_t function_count() const { return by_name_.size(); }
  size_t memory_used() const { return interpreter_ ? interpreter_->memory_used() : 0; }

  /// Refuses if there is no function of that name, in any letter case.
  void run(View name, const Inputs& inputs, Call& call);

 private:
  struct Place {
    View library;
    const Script* script;
  };

  Library compile(View source, std::chrono::milliseconds patience);
  void check_names_are_free(const Libraries& added, Policy policy) const;
  void install(const Bytes& name, Library library);

  Keyspace& keyspace_;
  Runner& runner_;
  std::unique_ptr<Interpreter> interpreter_;  // Made when first needed.
  Libraries libraries_;
  absl::flat_hash_map<Bytes, Place> by_name_;  // In lower case.
};

/// The name that a library's first line gives it. Refuses a line that is malformed.
View library_name(View source);

void declare_function_commands(const Registry::Group& group, Functions& functions);

}  // namespace millrace::scripting

#pragma once

#include <string>
#include <vector>

namespace millrace::server {

/// A line of a redis.conf.
struct Directive {
  /// In lower case.
  std::string name;
  std::vector<std::string> arguments;
  /// The file and the line.
  std::string place;
};

/// The directives of the file in order, with each `include` replaced by those of the files that it names. A relative
/// include starts at the folder of the file that has it. Throws ConfigError.
std::vector<Directive> read_redis_conf(const std::string& path);

}  // namespace millrace::server

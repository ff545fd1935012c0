#include "server/logging.h"

#include <fcntl.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/broker.h"
#include "server/config/messages.h"

namespace millrace::server {
namespace {

/// A flag of a pattern that stands for what `Part` makes of the message.
template <std::string (*Part)(const spdlog::details::log_msg&)>
struct PatternFlag final : spdlog::custom_flag_formatter {
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/, spdlog::memory_buf_t& line) override {
    line.append(Part(message));
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<PatternFlag>(); }
};

std::string printable_text(const spdlog::details::log_msg& message) {
  return printable({message.payload.data(), message.payload.size()});
}

std::string syslog_priority(const spdlog::details::log_msg& message) {
  constexpr View from_trace_to_critical = "776432";
  return std::string{from_trace_to_critical.substr(message.level, 1)};
}

void log_with_pattern(const char* pattern) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<PatternFlag<printable_text>>('v').add_flag<PatternFlag<syslog_priority>>('*');
  formatter->set_pattern(pattern);
  auto logger = std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::move(formatter));
  spdlog::set_default_logger(std::move(logger));
}

bool logs_to_journal() {
  const char* const stream = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

}  // namespace

void start_plain_logging() { log_with_pattern("millrace: %v"); }

void start_logging(const Settings& settings) {
  open_log_file(settings.logfile);
  // The journal adds the time itself, and takes the level from the number in front.
  log_with_pattern(logs_to_journal() ? "<%*>%v" : "%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  set_log_level(settings.loglevel);
}

// That way the file also gets what the runtime prints in a crash.
void open_log_file(const std::string& path) {
  if (path.empty()) return;
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR | S_IRGRP);
  if (file < 0) throw std::system_error{errno, std::generic_category(), "cannot open the logfile " + quote(path)};
  ::dup2(file, STDERR_FILENO);
  ::close(file);
}

}  // namespace millrace::server

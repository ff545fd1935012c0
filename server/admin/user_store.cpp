#include "server/admin/user_store.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "broker/access/users.h"
#include "broker/access/words.h"
#include "server/admin/commands.h"
#include "server/broker.h"
#include "server/config/values.h"

namespace millrace::server {
namespace {

using access::BadRule;
using access::User;
using access::Users;

Bytes last_system_error() { return std::generic_category().message(errno); }

void read_user(View line, Users::Table& table, const Registry& registry) {
  if (line.find('\0') != View::npos) throw BadRule{"it is not UTF-8 text"};
  std::vector<View> words = access::split_words(line);
  words.erase(std::ranges::find(words, "#"), words.end());
  if (words.empty() || words[0].starts_with('#')) return;
  if (!is_keyword(words[0], "USER") || words.size() < 2) throw BadRule{"it should start with 'user' and a name"};
  access::check_user_name(words[1]);
  const auto [entry, is_new] = table.try_emplace(Bytes{words[1]}, words[1]);
  if (!is_new) throw BadRule{"an earlier line has the same user"};
  entry->second.apply(Words{words}.subspan(2), registry);
}

Users::Table read_users(const Bytes& path, const Registry& registry) {
  constexpr View byte_order_mark = "\xef\xbb\xbf";
  std::ifstream file{path};
  Users::Table table;
  size_t number = 0;
  for (Bytes line; std::getline(file, line);) {
    ++number;
    try {
      read_user(View{line}.substr(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0), table, registry);
    } catch (const BadRule& error) {
      throw ConfigError{fmt::format("{}:{}", path, number), error.what()};
    }
  }
  if (!file.eof()) throw ConfigError{fmt::format("cannot read the aclfile {}: {}", path, last_system_error())};
  return table;
}

// A link is followed, and the file keeps its permissions. A new one is for its owner alone.
void replace_file(const Bytes& name, View text) {
  namespace fs = std::filesystem;
  const auto require = [](bool succeeded) {
    if (!succeeded) throw std::system_error{errno, std::generic_category()};
  };
  const fs::path path = fs::weakly_canonical(fs::absolute(name));
  Bytes draft = path.string() + ".XXXXXX";
  const int file = ::mkostemp(draft.data(), O_CLOEXEC);
  require(file >= 0);
  const absl::Cleanup discard = [&] {
    ::close(file);
    ::unlink(draft.c_str());
  };
  if (fs::exists(path)) fs::permissions(draft, fs::status(path).permissions());
  while (!text.empty()) {
    const ssize_t written = ::write(file, text.data(), text.size());
    require(written > 0);
    text.remove_prefix(written);
  }
  require(::fsync(file) == 0);
  const int folder = ::open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(folder >= 0);
  const absl::Cleanup close_folder = [&] { ::close(folder); };
  fs::rename(draft, path);
  require(::fsync(folder) == 0);
}

void apply_requirepass(User& user, View password, const Registry& registry) {
  if (password.size() > access::max_password_size) {
    throw BadRule{fmt::format("requirepass may have {} bytes at most", access::max_password_size)};
  }
  user.apply(std::array<View, 2>{"resetpass", password.empty() ? Bytes{"nopass"} : '>' + Bytes{password}}, registry);
}

Users::Table with_default_password(Engine& engine, View password) try {
  Users::Table table = engine.users().all();
  apply_requirepass(table.at(Bytes{access::default_user}), password, engine.registry());
  engine.users().check_replacement(table);
  return table;
} catch (const BadRule& error) {
  throw ConfigError{error.what()};
}

template <void (UserStore::*Action)(const Settings&)>
Ok use_acl_file(Broker& broker) {
  if (broker.settings().aclfile.empty()) {
    refuse("ERR This Redis instance is not configured to use an ACL file. Start it with the aclfile setting.");
  }
  try {
    (broker.user_store().*Action)(broker.settings());
  } catch (const ConfigError& error) {
    refuse(fmt::format("ERR {}", error.what()));
  }
  return {};
}

}  // namespace

void UserStore::load(const Settings& settings) try {
  Users& users = engine_.users();
  Users::Table table = settings.aclfile.empty() ? Users::Table{} : read_users(settings.aclfile, engine_.registry());
  const auto [entry, is_implied] = table.try_emplace(Bytes{access::default_user}, users.make_default());
  if (!settings.requirepass.empty()) {
    const std::vector<Bytes> written = entry->second.password_hashes();
    apply_requirepass(entry->second, settings.requirepass, engine_.registry());
    if (!written.empty() && written != entry->second.password_hashes()) {
      spdlog::warn("requirepass replaces the passwords that {} gives the default user", settings.aclfile);
    }
  }
  users.replace(std::move(table));
  users.set_exposed(!std::ranges::all_of(settings.bind, is_loopback));
  saved_version_ = users.version();
} catch (const BadRule& error) {
  throw ConfigError{error.what()};
}

void UserStore::save(const Settings& settings) try {
  Bytes text;
  for (const auto& [name, user] : engine_.users().all()) text += user.describe() + '\n';
  replace_file(settings.aclfile, text);
  saved_version_ = engine_.users().version();
} catch (const std::system_error& error) {
  throw ConfigError{fmt::format("cannot write the aclfile {}: {}", settings.aclfile, error.code().message())};
}

void UserStore::set_default_password(View password) {
  engine_.users().replace(with_default_password(engine_, password));
}

void UserStore::check_default_password(View password) const { with_default_password(engine_, password); }

bool UserStore::has_unsaved_changes() const { return saved_version_ != engine_.users().version(); }

void declare_acl_file(const Registry::Group& group, Broker& broker) {
  constexpr Flags flags = Flags::admin | Flags::no_script;
  group.add<use_acl_file<&UserStore::load>>(
      {"ACL LOAD", "", "Replaces the users with those in the aclfile, unless it has a mistake.", flags}, &broker);
  group.add<use_acl_file<&UserStore::save>>(
      {"ACL SAVE", "", "Writes the users to the aclfile, so that they survive a restart.", flags}, &broker);
}

}  // namespace millrace::server

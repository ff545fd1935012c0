#include "cluster/etcd/endpoints.h"

#include <fmt/core.h>
#include <openssl/ssl.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "broker/net/tls_stream.h"

namespace millrace::cluster::etcd {
namespace {

constexpr std::chrono::seconds time_between_loads{10};

// The message shows no part of the URL, which may have been given with a password in it.
Endpoint parse_endpoint(View url) {
  if (url.ends_with('/')) url.remove_suffix(1);
  for (const View scheme : {"http://", "https://"}) {
    if (!url.starts_with(scheme)) continue;
    if (auto address = HostPort::parse(url.substr(scheme.size()))) return {Bytes{url}, *address, scheme == "https://"};
  }
  throw std::runtime_error{"a URL of etcd must be http://HOST:PORT or https://HOST:PORT"};
}

void require_usable(int result, const Bytes& path) {
  if (result != 1) throw std::runtime_error{fmt::format("cannot use {} for etcd: {}", path, take_tls_error())};
}

std::shared_ptr<SSL_CTX> load_tls_context(const EtcdOptions& options) {
  std::shared_ptr<SSL_CTX> owner{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  SSL_CTX* const context = owner.get();
  if (context == nullptr) throw std::bad_alloc{};
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });  // Or it would ask the terminal.
  if (options.ca_cert_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else {
    require_usable(SSL_CTX_load_verify_file(context, options.ca_cert_file.c_str()), options.ca_cert_file);
  }
  if (!options.cert_file.empty()) {
    const Bytes& key_file = options.key_file.empty() ? options.cert_file : options.key_file;
    require_usable(SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()), options.cert_file);
    require_usable(SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM), key_file);
    require_usable(SSL_CTX_check_private_key(context), key_file);
  }
  return owner;
}

}  // namespace

Endpoints::Endpoints(EtcdOptions options) : options_{std::move(options)} {
  std::ranges::transform(options_.urls, std::back_inserter(members_), parse_endpoint);
  if (members_.empty()) throw std::runtime_error{"no URL of etcd is given"};
  if (std::ranges::any_of(members_, &Endpoint::uses_tls)) tls_context_ = load_tls_context(options_);
  loaded_at_ = std::chrono::steady_clock::now();
}

std::shared_ptr<SSL_CTX> Endpoints::tls_context() {
  const std::scoped_lock lock{mutex_};
  if (const Instant now = std::chrono::steady_clock::now(); now - loaded_at_ > time_between_loads) {
    loaded_at_ = now;
    try {
      tls_context_ = load_tls_context(options_);
    } catch (const std::runtime_error& error) {
      spdlog::warn("The certificates from before stay in force: {}", error.what());
    }
  }
  return tls_context_;
}

}  // namespace millrace::cluster::etcd

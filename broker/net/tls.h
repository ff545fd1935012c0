#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

namespace millrace {

/// Whether a client must show a certificate. One that is shown must always be valid, unless none is asked for.
enum class ClientCertificates : uint8_t { no, yes, optional };

enum class TlsVersions : uint8_t { from_1_2, only_1_2, only_1_3 };

/// The files are PEM.
struct TlsOptions {
  std::string cert_file;
  std::string key_file;
  std::string key_password;
  /// The authorities whose clients are let in, and whose nodes are believed.
  std::string ca_cert_file;
  ClientCertificates client_certificates = ClientCertificates::yes;
  TlsVersions versions = TlsVersions::from_1_2;

  bool operator==(const TlsOptions&) const = default;
};

/// The message is one line that names the setting at fault, and never holds the password.
class TlsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sets a server's context up, once and for all. Throws TlsError.
void configure_tls(SSL_CTX& context, const TlsOptions& options);

/// The certificates in force, for every port that has TLS and for links to other nodes. Any thread may use it.
class TlsCertificates {
 public:
  /// Reads the files, for the connections that start from now on. On TlsError, those from before stay in force.
  void load(const TlsOptions& options);

  /// Null before the first `load`.
  std::shared_ptr<SSL_CTX> context() const;

  /// Has another server's context use what was last loaded, at each handshake. This object must outlive it.
  void lend_to(SSL_CTX& other) const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace millrace

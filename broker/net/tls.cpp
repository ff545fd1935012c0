#include "broker/net/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <spdlog/spdlog.h>

#include <filesystem>

#include "broker/base/bytes.h"
#include "broker/net/tls_stream.h"

namespace millrace {
namespace {

// For TLS 1.2. Every suite of 1.3 has forward secrecy and authenticated encryption already.
constexpr const char* ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20";
constexpr long longest_client_chain = 32 * kib;

/// A file, and the setting that names it.
struct PemFile {
  View setting;
  const std::string& path;

  [[noreturn]] void refuse(View fault) const {
    ERR_clear_error();
    throw TlsError{fmt::format("{} {:?} {}", setting, path, fault)};
  }

  // Opening a pipe could stop the server for good.
  std::unique_ptr<BIO, decltype(&BIO_free)> open() const {
    std::error_code error;
    const bool is_file = std::filesystem::is_regular_file(path, error);
    if (!error && !is_file) refuse("is not a file");
    BIO* const file = BIO_new_file(path.c_str(), "r");
    if (file == nullptr) refuse("cannot be read: " + take_tls_error());
    return {file, BIO_free};
  }
};

void use_certificate(SSL_CTX& context, const PemFile& file) {
  file.open();
  if (SSL_CTX_use_certificate_chain_file(&context, file.path.c_str()) != 1) {
    file.refuse(fmt::format("is not a usable PEM certificate ({})", take_tls_error()));
  }
  const X509* const certificate = SSL_CTX_get0_certificate(&context);
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0) {
    spdlog::warn("The certificate in {} has expired, so clients will refuse it", file.path);
  }
}

void use_key(SSL_CTX& context, const PemFile& file, View password) {
  struct Prompt {
    View password;
    bool was_asked = false;
  } prompt{password};
  // OpenSSL's own would ask at the terminal.
  const auto answer = [](char* room, int size, int /*is_writing*/, void* data) {
    auto& asked = *static_cast<Prompt*>(data);
    asked.was_asked = true;
    return static_cast<int>(asked.password.copy(room, size));
  };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key{
      PEM_read_bio_PrivateKey(file.open().get(), nullptr, answer, &prompt), EVP_PKEY_free};
  if (!key && !prompt.was_asked) file.refuse("is not a PEM private key");
  if (!key && password.empty()) file.refuse("is encrypted; set tls-key-file-pass or tls-key-file-pass-file");
  if (!key) file.refuse("cannot be decrypted with tls-key-file-pass");
  if (X509_check_private_key(SSL_CTX_get0_certificate(&context), key.get()) != 1) {
    file.refuse("is not the key of the first certificate in tls-cert-file");
  }
  if (SSL_CTX_use_PrivateKey(&context, key.get()) != 1) file.refuse("cannot be used: " + take_tls_error());
}

void use_authorities(SSL_CTX& context, const PemFile& authorities) {
  authorities.open();
  STACK_OF(X509_NAME)* const names = SSL_load_client_CA_file(authorities.path.c_str());
  SSL_CTX_set_client_CA_list(&context, names);
  if (names == nullptr || SSL_CTX_load_verify_file(&context, authorities.path.c_str()) != 1) {
    authorities.refuse("is not a list of PEM certificates");
  }
}

// With no resumption, every connection is checked against the authorities that are in force.
void restrict_protocol(SSL_CTX& context) {
  SSL_CTX_set_options(&context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET |
                                    SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_session_cache_mode(&context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(&context, 0);
  SSL_CTX_set_cipher_list(&context, ciphers);
  SSL_CTX_set_max_cert_list(&context, longest_client_chain);
}

}  // namespace

void configure_tls(SSL_CTX& context, const TlsOptions& options) {
  ERR_clear_error();
  restrict_protocol(context);
  SSL_CTX_set_min_proto_version(&context, options.versions == TlsVersions::only_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
  SSL_CTX_set_max_proto_version(&context, options.versions == TlsVersions::only_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
  use_certificate(context, {"tls-cert-file", options.cert_file});
  use_key(context, {"tls-key-file", options.key_file}, options.key_password);
  const bool asks_clients = options.client_certificates != ClientCertificates::no;
  if (asks_clients || !options.ca_cert_file.empty())
    use_authorities(context, {"tls-ca-cert-file", options.ca_cert_file});
  if (!asks_clients) return;
  const bool is_required = options.client_certificates == ClientCertificates::yes;
  SSL_CTX_set_verify(&context, SSL_VERIFY_PEER | (is_required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
}

void TlsCertificates::load(const TlsOptions& options) {
  std::shared_ptr<SSL_CTX> loaded{SSL_CTX_new(TLS_method()), SSL_CTX_free};
  if (!loaded) throw TlsError{"OpenSSL cannot start: " + take_tls_error()};
  configure_tls(*loaded, options);
  const std::scoped_lock lock{mutex_};
  context_.swap(loaded);
}

std::shared_ptr<SSL_CTX> TlsCertificates::context() const {
  const std::scoped_lock lock{mutex_};
  return context_;
}

void TlsCertificates::lend_to(SSL_CTX& other) const {
  // A change of context brings the certificate and the authorities, but not the rest.
  const auto take_current = [](SSL* connection, int* /*alert*/, void* certificates) {
    const auto current = static_cast<const TlsCertificates*>(certificates)->context();
    if (!current || SSL_set_SSL_CTX(connection, current.get()) == nullptr) return SSL_CLIENT_HELLO_ERROR;
    SSL_set_verify(connection, SSL_CTX_get_verify_mode(current.get()), nullptr);
    SSL_set_min_proto_version(connection, SSL_CTX_get_min_proto_version(current.get()));
    SSL_set_max_proto_version(connection, SSL_CTX_get_max_proto_version(current.get()));
    return SSL_CLIENT_HELLO_SUCCESS;
  };
  restrict_protocol(other);
  SSL_CTX_set_client_hello_cb(&other, take_current, const_cast<TlsCertificates*>(this));
}

}  // namespace millrace

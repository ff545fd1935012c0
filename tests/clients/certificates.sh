#!/bin/sh
# Makes certificates in the current folder: two authorities, two for a server, a client's and a stranger's.
set -e

# certify NAME [AUTHORITY]
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj "/CN=$1" -keyout "$1.key" \
    -out "$1.crt" ${2:+-CA "$2.crt" -CAkey "$2.key" -addext subjectAltName=IP:127.0.0.1} 2>/dev/null
}

certify ca
certify other-ca
for name in server renewed client; do certify $name ca; done
certify stranger other-ca
openssl pkey -in server.key -aes256 -passout pass:hunter2 -out locked.key

#pragma once

#include "cluster/etcd/etcd.h"
#include "server/config/settings.h"

namespace millrace::server {

inline cluster::EtcdOptions etcd_options(const Settings& settings) {
  return {.urls = settings.etcd,
          .user = settings.etcd_user,
          .password = settings.etcd_password,
          .ca_cert_file = settings.etcd_ca_cert_file,
          .cert_file = settings.etcd_cert_file,
          .key_file = settings.etcd_key_file};
}

}  // namespace millrace::server

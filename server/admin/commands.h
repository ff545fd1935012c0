#pragma once

#include "broker/commands/registry.h"

namespace millrace::cluster {
struct ClusterRecords;
}

namespace millrace::server {

class Broker;
class Report;

void declare_info(const Registry::Group& group, Broker& broker);
void declare_config(const Registry::Group& group, Broker& broker);
/// SAVE, WAITAOF and their kin.
void declare_persistence(const Registry::Group& group, Broker& broker);
/// ROLE, REPLICAOF and FAILOVER, and HELLO, which tells the role too.
void declare_replication(Registry& registry, Broker& broker);
void declare_sentinel(const Registry::Group& group, Broker& broker);
/// CLUSTER and READONLY. The first calls the second, for SLOTS and its kin.
void declare_cluster(const Registry::Group& group, Broker& broker);
void declare_topology(const Registry::Group& group, Broker& broker);
/// COMMAND and its subcommands.
void declare_introspection(const Registry::Group& group);
/// ACL LOAD and ACL SAVE.
void declare_acl_file(const Registry::Group& group, Broker& broker);

/// Refuses outside a cluster.
const cluster::ClusterRecords& cluster_of(Broker& broker);

/// The section of INFO.
void describe_replication(Broker& broker, Report& report);

/// Names of settings, sections and commands are in lower case, and clients may give them in any.
Bytes lower_case(View word);

}  // namespace millrace::server

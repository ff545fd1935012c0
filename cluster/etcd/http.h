#pragma once

#include "cluster/etcd/channel.h"

namespace millrace::cluster::etcd {

struct Post {
  View path;
  Bytes body;
  Bytes token;  // Empty for none.
};

/// Makes one exchange on an open channel, and hands over each line of the answer as it comes. Throws Error.
void exchange(Channel& channel, const HostPort& server, const Post& post, const std::function<void(View)>& take_line);

}  // namespace millrace::cluster::etcd

#pragma once

#include "broker/store/archive.h"
#include "cluster/host.h"

// The contents of wire::Messages.
namespace millrace::cluster {

inline void append_message(Buffer& messages, bool is_sharded, View channel, View payload) {
  std::array<char, 1 + max_varint_size> head{is_sharded ? '\1' : '\0'};
  messages.append({head.data(), put_varint(&head[1], channel.size())});
  messages.append(channel);
  messages.append({head.data(), put_varint(head.data(), payload.size())});
  messages.append(payload);
}

/// Throws CorruptData.
inline void deliver_messages(Host& host, View messages) {
  for (Reader reader{messages}; !reader.done();) {
    const bool is_sharded = reader.take<bool>();
    const auto channel = reader.take<View>();
    host.publish_here(is_sharded, channel, reader.take<View>());
  }
}

}  // namespace millrace::cluster

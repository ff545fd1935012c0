#include "cluster/follower_waits.h"

namespace millrace::cluster {

int64_t FollowerWaits::count(const Wish& wish) const {
  return std::ranges::count_if(source_.feeds(), [&](const Feed& feed) {
    return feed.takes_log() && (wish.synced ? feed.progress().synced : feed.progress().written) >= wish.position;
  });
}

OrWait<int64_t> FollowerWaits::await(const Wish& wish, Timeout timeout, std::function<void(Reply&, int64_t)> answer) {
  if (const int64_t followers = count(wish); followers >= wish.followers) return followers;
  // A broker with no followers never calls `wake`.
  if (wishes_.size() == wishes_.capacity()) std::erase_if(wishes_, std::mem_fn(&std::weak_ptr<const Wish>::expired));
  const auto kept = std::make_shared<const Wish>(wish);
  wishes_.push_back(kept);
  return Wait::for_nothing(timeout,
                           [this, kept, answer = std::move(answer)](Reply& reply) { answer(reply, count(*kept)); });
}

void FollowerWaits::wake() {
  std::erase_if(wishes_, [&](const std::weak_ptr<const Wish>& each) {
    const auto wish = each.lock();
    if (!wish) return true;
    if (count(*wish) < wish->followers) return false;
    engine_.unblock(*engine_.sessions().at(wish->session_id), {});
    return true;
  });
}

}  // namespace millrace::cluster

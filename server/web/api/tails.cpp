#include "server/web/api/tails.h"

#include <absl/cleanup/cleanup.h>

#include "broker/access/users.h"
#include "server/web/api/json.h"

namespace millrace::web {

void Tails::Tail::send(Output& output, size_t size) {
  while (size > 0 && unread.frames.size() < max_unread) {
    View piece;
    output.gather({&piece, 1}, std::min(size, max_unread - unread.frames.size()));
    unread.frames += piece;
    output.consume(piece.size());
    size -= piece.size();
  }
  if (size > 0) session->drop();
}

// The session also ends if the user is changed, or the client is killed.
void Tails::Tail::close() {
  unread.has_gap = true;
  session.reset();
  owner.remove_ended();
}

Tails::Batch Tails::poll(const Visit& visit, View id, std::array<View, 2> request) {
  visit.require({request[0], request[1]});
  Tail* tail = find(visit, id);
  if (tail == nullptr) {
    if (tails_.size() >= max_tails) throw HttpError{status::too_many_requests, "Too many tails are open."};
    tail = &tails_.emplace_back(*this, visit.user().name(), id);
    review_later();
  } else if (tail->session && tail->session->is_closing()) {
    // Its session hears nothing more, but needs this tail until the next commit. Another goes on in its place.
    Tail& replaced = *std::exchange(tail, &tails_.emplace_back(*this, visit.user().name(), id));
    tail->unread = {.frames = std::move(replaced.unread.frames), .has_gap = true};
    end(replaced);
  }
  tail->polled_at = clock_.monotonic();
  if (!tail->session) subscribe(*tail, visit, request);
  return std::exchange(tail->unread, {});
}

void Tails::stop(const Visit& visit, View id) {
  if (Tail* tail = find(visit, id)) end(*tail);
  remove_ended();
}

Tails::Tail* Tails::find(const Visit& visit, View id) {
  const auto found = std::ranges::find_if(
      tails_, [&](const Tail& tail) { return !tail.has_ended && tail.id == id && tail.user == visit.user().name(); });
  return found == tails_.end() ? nullptr : &*found;
}

void Tails::subscribe(Tail& tail, const Visit& visit, Words request) {
  Session& session = tail.session.emplace(visit.engine(), tail);
  session.address = visit.session().address;
  session.name = "dashboard-tail";
  visit.engine().open(session);
  session.user = &visit.user();
  session.authenticated = true;
  JsonReply confirmation{{}};
  absl::Cleanup give_up = [&] { end(tail); };  // Another shard may have the channel.
  visit.run_in(session, confirmation, request);
  std::move(give_up).Cancel();
}

void Tails::end(Tail& tail) {
  tail.has_ended = true;
  if (tail.session) tail.session->drop();
}

void Tails::remove_ended() {
  tails_.remove_if([](const Tail& tail) { return tail.has_ended && !tail.session; });
}

void Tails::review_later() {
  if (std::exchange(is_review_due_, true)) return;
  timer_(lifetime / 4, [this] {
    is_review_due_ = false;
    for (Tail& tail : tails_) {
      if (clock_.monotonic() - tail.polled_at > lifetime) end(tail);
    }
    remove_ended();
    if (!tails_.empty()) review_later();
  });
}

}  // namespace millrace::web

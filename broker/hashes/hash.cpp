#include "broker/hashes/hash.h"

#include "broker/store/archive.h"

namespace millrace::hashes {

Millis Hash::expiry_of(View field) const {
  const auto time = expiries_ ? expiries_->by_field.find(field) : std::nullopt;
  return time ? read_as<Millis>(time->data()) : never;
}

void Hash::set_expiry(View field, Millis time) {
  const Millis old = expiry_of(field);
  if (old == time) return;
  if (!expiries_) expiries_ = make_node<Expiries>();
  Expiries& expiries = expiries_.edit();
  expiries.by_time.move(field, old, time);
  if (time != never) {
    expiries.by_field.set(field, bytes_of(time));
  } else if (expiries.by_time.empty()) {
    expiries_ = {};
  } else {
    expiries.by_field.erase(field);
  }
}

void Hash::erase(View field) {
  set_expiry(field, never);
  fields_.erase(field);
}

void Hash::save(Writer& writer) const {
  fields_.save(writer);
  writer(has_expiries());
  if (!expiries_) return;
  expiries_->by_field.save(writer);
  expiries_->by_time.save(writer);
}

void Hash::load(Reader& reader) {
  fields_.load(reader);
  if (!reader.take<bool>()) return;
  expiries_ = make_node<Expiries>();
  expiries_->by_field.load(reader);
  expiries_->by_time.load(reader);
  if (expiries_->by_time.first_time() == never) throw CorruptData{"a hash's list of expiries is empty"};
}

}  // namespace millrace::hashes

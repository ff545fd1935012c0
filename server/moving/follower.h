#pragma once

#include "server/moving/destination.h"

namespace millrace::moving {

/// Follows a running Redis until the operator cuts over, and returns with all of its data saved.
void follow_until_cut_over(const Address& address, Destination& destination, const Print& print);

}  // namespace millrace::moving

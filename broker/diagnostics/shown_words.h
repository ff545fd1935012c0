#pragma once

#include <vector>

#include "broker/commands/command.h"

namespace millrace::diagnostics {

/// A request as others may see it: with no password, and with a note in place of what passes the limits.
std::vector<Bytes> shown_words(const Command& command, Words words, size_t max_words, size_t max_word_size);

}  // namespace millrace::diagnostics

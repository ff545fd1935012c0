// libFuzzer's entry points, for the target that MILLRACE_FUZZ_TARGET names.

#include <filesystem>
#include <fstream>

#include "tests/fuzz/fuzz.h"

namespace {

const millrace::fuzz::Target& target = millrace::fuzz::MILLRACE_FUZZ_TARGET;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses these names.

// The last argument is the corpus, or else an input to run again.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int number = 0;
  for (const auto& seed : target.seeds()) std::ofstream{corpus / ("seed-" + std::to_string(++number))} << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* input, size_t size) {
  target.check({input, size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)

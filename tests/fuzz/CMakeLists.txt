# The fuzz preset's programs. Each is made of only what it needs, so that the small ones build in seconds.
function(millrace_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz-${name} main.cpp ${name}_target.cpp ${arg_SOURCES})
  target_compile_definitions(fuzz-${name} PRIVATE MILLRACE_FUZZ_TARGET=${name}_target)
  target_include_directories(fuzz-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(fuzz-${name} PRIVATE -fsanitize=fuzzer ${arg_LIBRARIES})
  set_target_properties(fuzz-${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

millrace_fuzzer(resp SOURCES broker/resp/request_parser.cpp tests/support/resp_text.cpp LIBRARIES absl::strings fmt::fmt)
millrace_fuzzer(cron SOURCES delay/cron_parse.cpp delay/cron_search.cpp broker/base/text.cpp
                LIBRARIES absl::strings FastFloat::fast_float fmt::fmt)
millrace_fuzzer(glob SOURCES broker/base/glob.cpp)
millrace_fuzzer(rdb LIBRARIES millrace_persistence)
target_compile_definitions(fuzz-rdb PRIVATE MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

find_package(GTest REQUIRED)
millrace_fuzzer(log SOURCES tests/support/memory_disk.cpp LIBRARIES millrace_persistence GTest::gtest)
millrace_fuzzer(snapshot SOURCES tests/support/dump.cpp tests/support/memory_disk.cpp tests/support/resp_text.cpp
                tests/support/test_broker.cpp LIBRARIES millrace_server GTest::gtest)

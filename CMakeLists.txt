cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES CXX)

option(MILLRACE_BUILD_TESTS "Build the tests and the examples that they run" ON)
option(MILLRACE_BUILD_BENCHMARKS "Build the benchmarks" ON)
option(MILLRACE_BUILD_FUZZERS "Build the libFuzzer programs; see the fuzz preset" OFF)
set(MILLRACE_SANITIZE "" CACHE STRING "The sanitizers to build with, as for -fsanitize")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)

add_subdirectory(broker)
add_subdirectory(cluster)
add_subdirectory(delay)
add_subdirectory(persistence)
add_subdirectory(pubsub)
add_subdirectory(queues)
add_subdirectory(streams)
add_subdirectory(server)

include(cmake/Packaging.cmake)

if(MILLRACE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

if(MILLRACE_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()

if(MILLRACE_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

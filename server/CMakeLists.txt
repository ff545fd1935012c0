millrace_library(server
  millrace_cluster
  millrace_delay
  millrace_persistence
  millrace_pubsub
  millrace_queues
  millrace_streams
)
target_link_libraries(millrace_server PRIVATE absl::time CLI11::CLI11 OpenSSL::SSL tomlplusplus::tomlplusplus)
target_compile_definitions(millrace_server PUBLIC MILLRACE_VERSION="${PROJECT_VERSION}")
include(web/Assets.cmake)
target_link_libraries(millrace_server PRIVATE nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::httplib)
# Asio 1.22 takes Clang, and so clang-tidy, to have only the experimental coroutines.
target_compile_definitions(millrace_server PRIVATE ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)

add_executable(millrace main.cpp allocation.cpp)
target_link_libraries(millrace PRIVATE millrace_allocator millrace_server)

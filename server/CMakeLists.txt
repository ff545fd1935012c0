millrace_library(server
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

add_executable(millrace main.cpp allocation.cpp)
target_link_libraries(millrace PRIVATE millrace_allocator millrace_server)

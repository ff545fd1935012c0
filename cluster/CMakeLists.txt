millrace_library(cluster millrace_broker millrace_persistence)
target_link_libraries(millrace_cluster PRIVATE nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::httplib)

millrace_library(broker absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::strings cereal::cereal
                 fmt::fmt spdlog::spdlog Threads::Threads)
target_link_libraries(millrace_broker PRIVATE FastFloat::fast_float PkgConfig::xxhash OpenSSL::Crypto ${CJSON_LIBRARY}
                      ${LUAJIT_LIBRARY} ${MSGPUCK_LIBRARY})
target_link_libraries(millrace_broker PRIVATE OpenSSL::SSL)
target_include_directories(millrace_broker SYSTEM PUBLIC ${ASIO_INCLUDE_DIR})

# The sandbox is written in Lua, and compiled in as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scripting/sandbox.lua)
file(READ scripting/sandbox.lua sandbox)
file(CONFIGURE OUTPUT generated/sandbox.lua.inc CONTENT "R\"lua(@sandbox@)lua\"\n" @ONLY)
set_source_files_properties(scripting/sandbox.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

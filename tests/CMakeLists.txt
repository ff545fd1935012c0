find_package(GTest REQUIRED)

# The linter reads the settings that lie above each folder's generated source.
configure_file(.clang-tidy .clang-tidy COPYONLY)

# Where `./dev test` unpacks programs that it does not install.
set(with_tools PATH=path_list_append:${PROJECT_SOURCE_DIR}/build/tools/usr/bin)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp simulation/*.cpp world/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(millrace_test_support STATIC ${sources})
target_link_libraries(millrace_test_support PUBLIC millrace_server GTest::gmock)
target_compile_definitions(millrace_test_support PUBLIC MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
millrace_compile_by_folder(millrace_test_support)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS access/*.cpp broker/*.cpp cluster/*.cpp delay/*.cpp fuzz/*_target.cpp
     fuzz/*_test.cpp moving/*.cpp persistence/*.cpp process/*.cpp pubsub/*.cpp queues/*.cpp server/*.cpp shards/*.cpp
     streams/*.cpp)
add_executable(millrace-tests ${sources})
target_link_libraries(millrace-tests PRIVATE millrace_test_support GTest::gmock_main)
millrace_compile_by_folder(millrace-tests)
# Optimising the tests' own code takes longer than running it. The product and the simulators stay as they are built.
target_compile_options(millrace-tests PRIVATE -O0)

# Under ASan, starting a process takes longer than most tests. The log of a shard that hangs ends with the test's name.
set(shards 16)
foreach(shard RANGE 1 ${shards})
  math(EXPR index "${shard} - 1")
  add_test(NAME googletest.${shard} COMMAND millrace-tests)
  set_tests_properties(googletest.${shard} PROPERTIES TIMEOUT 300 ENVIRONMENT_MODIFICATION ${with_tools}
                       ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
endforeach()

# The tests under process/ run these programs.
add_dependencies(millrace-tests millrace example-worker-fleet example-chat-room example-delayed-tasks)

add_executable(millrace-simulate simulation/main.cpp)
target_link_libraries(millrace-simulate PRIVATE millrace_allocator millrace_test_support)

# One of the tests by itself, so that ThreadSanitizer's build can leave out the rest.
if(MILLRACE_SANITIZE STREQUAL thread)
  add_executable(millrace-threads-test process/threads_test.cpp support/resp_text.cpp support/server_process.cpp)
  target_include_directories(millrace-threads-test PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(millrace-threads-test PRIVATE GTest::gmock_main)
  add_dependencies(millrace-threads-test millrace)
endif()

function(add_client_test name)
  add_test(NAME clients.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/clients)
  set_tests_properties(clients.${name} PROPERTIES ENVIRONMENT MILLRACE=$<TARGET_FILE:millrace> TIMEOUT 300
                       ENVIRONMENT_MODIFICATION ${with_tools})
endfunction()

# Debian's Python libraries are installed for its own interpreter, which need not be the first on the path.
set(MILLRACE_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that has the client libraries")
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/clients clients/*_test.py)
foreach(file IN LISTS python_tests)
  add_client_test(${file} ${MILLRACE_PYTHON} -m unittest ${file})
endforeach()
file(GLOB node_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/clients clients/*.test.js)
foreach(file IN LISTS node_tests)
  add_client_test(${file} node --test ${file})
endforeach()

add_test(NAME differential COMMAND ${MILLRACE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/differential/run.py
         --millrace $<TARGET_FILE:millrace>)
set_tests_properties(differential PROPERTIES TIMEOUT 300)

# Under the sanitizers, nodes are too slow for their own timeouts on a busy machine.
if(NOT MILLRACE_SANITIZE)
  set(faults ${MILLRACE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/faults/run.py --millrace $<TARGET_FILE:millrace> --seed 1)
  add_test(NAME faults.run COMMAND ${faults} --faults
           kill-leader-with-a-tail,isolate-leader,hand-over,wipe-leader,pause-leader,lose-etcd,kill-leader-and-successor)
  add_test(NAME faults.sabotage COMMAND ${faults} --sabotage)
  string(REPLACE run.py reshard.py reshard "${faults}")
  add_test(NAME faults.shards COMMAND ${reshard} --faults kill-target@snapshot,kill-source@owner,kill-command@pause)
  add_test(NAME faults.shards-sabotage COMMAND ${reshard} --sabotage)
  add_test(NAME faults.checker COMMAND ${MILLRACE_PYTHON} -m unittest checker_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/faults)
  set_tests_properties(faults.run faults.sabotage faults.shards faults.shards-sabotage faults.checker PROPERTIES
                       TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT_MODIFICATION ${with_tools})
endif()

# Compiles the dashboard's files, and the system's Chart.js, into the server as string literals.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/ui/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets} ${CHART_JS})

set(rows "")
function(add_asset path file)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped ${hex})
  set(rows "${rows}      {\"${path}\", \"${escaped}\"sv},\n" PARENT_SCOPE)
endfunction()

add_asset(/chart.min.js ${CHART_JS})
foreach(asset IN LISTS assets)
  file(RELATIVE_PATH path ${CMAKE_CURRENT_LIST_DIR}/ui ${asset})
  add_asset(/${path} ${asset})
endforeach()

configure_file(${CMAKE_CURRENT_LIST_DIR}/assets.cpp.in generated/assets.cpp @ONLY)
target_sources(millrace_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated/assets.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/generated/assets.cpp PROPERTIES COMPILE_OPTIONS
                            -Wno-overlength-strings)

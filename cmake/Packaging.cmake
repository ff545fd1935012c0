include(GNUInstallDirs)

install(TARGETS millrace)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES packaging/millrace.toml packaging/millrace.service DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

# These have fixed places, so only the package installs them.
set(in_package_only COMPONENT service EXCLUDE_FROM_ALL)
install(FILES packaging/millrace.toml DESTINATION /etc/millrace ${in_package_only})
install(FILES packaging/millrace.service DESTINATION /lib/systemd/system ${in_package_only})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};millrace;Unspecified;/" "${PROJECT_BINARY_DIR};millrace;service;/")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
    WORLD_EXECUTE)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The Millrace project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "message broker that speaks the Redis protocol")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Blocking list queues, pub/sub, consumer-group streams and delayed delivery, for
unchanged Redis clients. Every write is synced to disk before it is acknowledged.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Schedules name time zones. Left to itself, shlibdeps would also accept a LuaJIT from 2017.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, init-system-helpers, libluajit2-5.1-2, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS redis-tools)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

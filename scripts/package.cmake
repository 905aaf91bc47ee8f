# The manual's place, and the Debian package that `cpack` makes.
install(FILES LICENSE DESTINATION share/doc/ljprof RENAME copyright)
install(FILES README.md DESTINATION share/doc/ljprof OPTIONAL)
install(DIRECTORY docs DESTINATION share/doc/ljprof OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The ljprof authors")
set(CPACK_PACKAGE_DESCRIPTION "Shows where a program that runs LuaJIT spends its time, in one stack of
C functions, Lua functions and compiled traces. The program needs no change.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# It is loaded with dlopen, where dpkg-shlibdeps cannot see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libunwind8")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS luajit)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)
include(CPack)

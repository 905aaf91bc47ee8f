# What programs need in order to use the API. The sources here are part of the agent.
include(CMakePackageConfigHelpers)

configure_file(ljprof.lua ${PROJECT_BINARY_DIR}/ljprof.lua COPYONLY)
install(FILES ljprof.lua DESTINATION share/lua/5.1)
install(FILES ${PROJECT_SOURCE_DIR}/include/ljprof/ljprof.h DESTINATION include/ljprof)

configure_file(ljprof.pc.in ljprof.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ljprof.pc DESTINATION lib/pkgconfig)

write_basic_package_version_file(ljprof-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ljprof-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ljprof-config-version.cmake
        DESTINATION lib/cmake/ljprof)

# LuaRocks moves a rock's modules and programs away from the rest, where they would not find the agent. So the
# rock holds a whole prefix, and LuaRocks gets a module and a program that only point into it.
set(LJPROF_ROCK "" CACHE PATH "The rock's folder, when LuaRocks builds")
mark_as_advanced(LJPROF_ROCK)
if(LJPROF_ROCK)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/rock/ljprof.lua
         "return dofile([==[${CMAKE_INSTALL_PREFIX}/share/lua/5.1/ljprof.lua]==])\n")
    string(REPLACE "'" "'\\''" quoted_prefix "${CMAKE_INSTALL_PREFIX}")
    # Without its second line the script would also be valid Lua, and LuaRocks would run it as that.
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/rock/ljprof
         "#!/bin/sh\nset -e\nexec '${quoted_prefix}/bin/ljprof' \"$@\"\n")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rock/ljprof.lua DESTINATION ${LJPROF_ROCK}/lua)
    install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/rock/ljprof DESTINATION ${LJPROF_ROCK}/bin)
endif()

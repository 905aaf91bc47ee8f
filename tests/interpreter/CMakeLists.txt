pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)

add_executable(knowledge_test knowledge_test.c)
target_link_libraries(knowledge_test PRIVATE ljprof_symbolize PkgConfig::CMOCKA)
add_test(NAME knowledge_test COMMAND knowledge_test)

add_executable(analysis_test arch/${LJPROF_ARCH}/analysis_test.c)
# It calls nothing in LuaJIT by name.
target_link_libraries(analysis_test PRIVATE ljprof_symbolize PkgConfig::CMOCKA -Wl,--no-as-needed PkgConfig::LUAJIT)
add_test(NAME analysis_test COMMAND analysis_test)

add_executable(native_walk_test native_walk_test.c)
target_compile_options(native_walk_test PRIVATE -fomit-frame-pointer -fno-optimize-sibling-calls)
target_link_libraries(native_walk_test PRIVATE ljprof_setup PkgConfig::CMOCKA)
add_test(NAME native_walk_test COMMAND native_walk_test)
set_target_properties(native_walk_test PROPERTIES ENABLE_EXPORTS ON)

add_executable(moved_stack_test moved_stack_test.c)
target_link_libraries(moved_stack_test PRIVATE ljprof_setup PkgConfig::CMOCKA)
# Its variables stand for LuaJIT's objects, whose addresses must fit in 47 bits. On arm64, those of a PIE may not.
target_link_options(moved_stack_test PRIVATE -no-pie)
add_test(NAME moved_stack_test COMMAND moved_stack_test)

pkg_check_modules(WALKER_LUAJIT REQUIRED IMPORTED_TARGET luajit)

add_executable(plain_rule_test plain_rule_test.c)
target_link_libraries(plain_rule_test PRIVATE ljprof_setup PkgConfig::WALKER_LUAJIT PkgConfig::CMOCKA)
add_test(NAME plain_rule_test COMMAND plain_rule_test)

# Symbolize analyses the interpreter.
add_executable(saved_stack_test saved_stack_test.c)
target_link_libraries(saved_stack_test PRIVATE ljprof_setup ljprof_layout ljprof_symbolize PkgConfig::WALKER_LUAJIT
                                               PkgConfig::CMOCKA)
add_test(NAME saved_stack_test COMMAND saved_stack_test)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/arch/${LJPROF_ARCH})
    add_subdirectory(arch/${LJPROF_ARCH})
endif()

add_executable(corrections_test corrections_test.c)
target_link_libraries(corrections_test PRIVATE ljprof_setup PkgConfig::WALKER_LUAJIT PkgConfig::CMOCKA)
add_test(NAME corrections_test COMMAND corrections_test)

add_executable(instruction_test instruction_test.c)
target_link_libraries(instruction_test PRIVATE ljprof_inspect PkgConfig::CMOCKA)
add_test(NAME instruction_test COMMAND instruction_test)

foreach(test corrections_test native_walk_test)
    target_compile_options(${test} PRIVATE -mbranch-protection=pac-ret)
endforeach()

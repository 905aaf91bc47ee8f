add_executable(corrections_test corrections_test.c)
target_link_libraries(corrections_test PRIVATE ljprof_setup PkgConfig::WALKER_LUAJIT PkgConfig::CMOCKA)
add_test(NAME corrections_test COMMAND corrections_test)

foreach(test corrections_test native_walk_test)
    target_compile_options(${test} PRIVATE -mbranch-protection=pac-ret)
endforeach()

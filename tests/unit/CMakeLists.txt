# One cmocka program for each NAME_test.c.
file(GLOB units CONFIGURE_DEPENDS *_test.c arch/${LJPROF_ARCH}/*_test.c)
foreach(unit ${units})
    get_filename_component(name ${unit} NAME_WE)
    add_executable(${name} ${unit})
    target_link_libraries(${name} PRIVATE ljprof_cli ljprof_symbolize ljprof_sampler ljprof_layout
                                          PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
set_tests_properties(stopped_calls_test thread_stop_test PROPERTIES TIMEOUT 60)

add_library(describe_host MODULE describe_host.c print_description.c)
target_link_libraries(describe_host PRIVATE ljprof_layout)

pkg_check_modules(LAYOUT_LUAJIT REQUIRED IMPORTED_TARGET luajit)
add_executable(watchful_host watchful_host.c)
# It calls nothing in LuaJIT by name.
target_link_libraries(watchful_host PRIVATE ljprof_layout -Wl,--no-as-needed PkgConfig::LAYOUT_LUAJIT)

add_executable(remote_target_test remote_target_test.c)
target_link_libraries(remote_target_test PRIVATE ljprof_symbolize PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
add_test(NAME remote_target_test COMMAND remote_target_test)

add_executable(describe_process describe_process.c print_description.c)
target_link_libraries(describe_process PRIVATE ljprof_symbolize)

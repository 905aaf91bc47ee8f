add_library(describe_host MODULE describe_host.c)
target_link_libraries(describe_host PRIVATE ljprof_layout)

pkg_check_modules(LAYOUT_LUAJIT REQUIRED IMPORTED_TARGET luajit)
add_executable(watchful_host watchful_host.c)
# It calls nothing in LuaJIT by name.
target_link_libraries(watchful_host PRIVATE ljprof_layout -Wl,--no-as-needed PkgConfig::LAYOUT_LUAJIT)

pkg_check_modules(BENCH_LUAJIT REQUIRED luajit)

add_library(bench_floor MODULE floor.c)
set_target_properties(bench_floor PROPERTIES PREFIX "" OUTPUT_NAME floor)

add_library(bench_stalls MODULE stalls.c)
target_include_directories(bench_stalls SYSTEM PRIVATE ${BENCH_LUAJIT_INCLUDE_DIRS})
target_include_directories(bench_stalls PRIVATE arch/${LJPROF_ARCH})
target_link_libraries(bench_stalls PRIVATE ljprof_contract)
set_target_properties(bench_stalls PROPERTIES PREFIX "" OUTPUT_NAME stalls)

add_executable(bare_stop bare_stop.c)
target_link_libraries(bare_stop PRIVATE ljprof_cli)

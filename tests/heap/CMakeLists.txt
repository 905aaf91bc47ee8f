pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)

add_library(arena_vm STATIC arena_vm.c)
target_link_libraries(arena_vm PUBLIC ljprof_symbolize PkgConfig::LUAJIT)

add_executable(heap_moments_test heap_moments_test.c)
target_link_libraries(heap_moments_test PRIVATE arena_vm PkgConfig::CMOCKA)
add_test(NAME heap_moments_test COMMAND heap_moments_test)

add_executable(heap_seed heap_seed.c)
target_link_libraries(heap_seed PRIVATE arena_vm)

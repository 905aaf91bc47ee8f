pkg_check_modules(LUAJIT REQUIRED IMPORTED_TARGET luajit)

add_library(live_vm STATIC live_vm.c)
target_link_libraries(live_vm PUBLIC ljprof_cli ljprof_layout PkgConfig::LUAJIT PkgConfig::CMOCKA)

foreach(name definition_test naming_test decoder_test)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE live_vm)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

pkg_check_modules(SYMBOLIZE_LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw capstone zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ljprof_symbolize STATIC ${sources})
target_link_libraries(ljprof_symbolize PUBLIC ljprof_contract PkgConfig::SYMBOLIZE_LIBRARIES)

pkg_check_modules(SYMBOLIZE_LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw capstone liblzma libzstd minizip zlib)

ljprof_sources(sources .)
add_library(ljprof_symbolize STATIC ${sources})
target_link_libraries(ljprof_symbolize PUBLIC ljprof_layout PkgConfig::SYMBOLIZE_LIBRARIES m supc++)

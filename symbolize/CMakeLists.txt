pkg_check_modules(SYMBOLIZE_LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw capstone liblzma libzstd minizip zlib)

ljprof_sources(sources .)
# A reader decodes the code of every processor.
file(GLOB instruction_sets CONFIGURE_DEPENDS native/arch/*/*.c)
add_library(ljprof_symbolize STATIC ${sources} ${instruction_sets})
target_link_libraries(ljprof_symbolize PUBLIC ljprof_layout PkgConfig::SYMBOLIZE_LIBRARIES m supc++)

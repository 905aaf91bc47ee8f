pkg_check_modules(CLI_LIBRARIES REQUIRED IMPORTED_TARGET libpcre2-8 libzstd zlib jansson)

# Everything but main(), so that tests can link it.
ljprof_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/cli/(\\./)?(main|manual/[^/]*)\\.c$")
add_library(ljprof_cli STATIC ${sources})
target_link_libraries(ljprof_cli PUBLIC ljprof_symbolize ljprof_setup
                                        ljprof_pprof ljprof_embedded PkgConfig::CLI_LIBRARIES m)

add_executable(ljprof main.c)
target_link_libraries(ljprof PRIVATE ljprof_cli)
# scripts/release reads from this which libraries' licences to ship.
target_link_options(ljprof PRIVATE $<$<BOOL:${LJPROF_STATIC}>:LINKER:-Map=${PROJECT_BINARY_DIR}/ljprof.map>)
set_target_properties(ljprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS ljprof RUNTIME DESTINATION bin)

add_subdirectory(export)
add_subdirectory(viewer)
add_subdirectory(manual)

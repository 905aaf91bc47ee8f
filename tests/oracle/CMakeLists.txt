pkg_check_modules(LUAJIT REQUIRED luajit)

# A Lua module, so that it runs in any luajit program and takes the Lua API from there.
file(GLOB sources CONFIGURE_DEPENDS *.c arch/${LJPROF_ARCH}/*.c)
add_library(oracle MODULE ${sources})
set_target_properties(oracle PROPERTIES PREFIX "")
target_include_directories(oracle SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIRS})
target_include_directories(oracle PRIVATE arch/${LJPROF_ARCH})
target_link_libraries(oracle PRIVATE ljprof_setup ljprof_layout ljprof_symbolize jansson)
target_link_options(oracle PRIVATE LINKER:-z,now LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
# The C functions that scenarios call have signed return addresses.
target_compile_options(oracle PRIVATE $<$<STREQUAL:${LJPROF_ARCH},arm64>:-mbranch-protection=pac-ret>)

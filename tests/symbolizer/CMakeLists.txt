# With clang, CMake picks LLVM's, which cannot write zstd.
find_program(GNU_OBJCOPY NAMES ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu-objcopy objcopy REQUIRED)

# The native symbolizer, against one library in the states that it is found in.
function(symbolizer_fixture name)
    add_library(symbolizer_${name} MODULE fixture.c)
    set_target_properties(symbolizer_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
    target_compile_options(symbolizer_${name} PRIVATE -O2 -g -fno-sanitize=all)
    add_dependencies(symbolizer_test symbolizer_${name})
endfunction()

add_executable(symbolizer_test symbolizer_test.c)
target_link_libraries(symbolizer_test PRIVATE ljprof_symbolize PkgConfig::CMOCKA)
target_include_directories(symbolizer_test PRIVATE arch/${LJPROF_ARCH})
target_compile_definitions(symbolizer_test PRIVATE FIXTURES="${CMAKE_CURRENT_BINARY_DIR}/")
add_test(NAME symbolizer_test COMMAND symbolizer_test)

symbolizer_fixture(full)
# arm64's longer forms of PLT do not run with Debian's glibc, so test_processors.py only reads those.
target_link_options(symbolizer_full PRIVATE -Wl,--build-id=0x0123456789abcdef
                    $<$<STREQUAL:${LJPROF_ARCH},x86_64>:LINKER:-z,ibtplt>)
add_custom_command(TARGET symbolizer_full POST_BUILD COMMAND ${CMAKE_OBJCOPY} --only-keep-debug full.so full.debug
                   COMMAND ${CMAKE_OBJCOPY} --strip-all full.so stripped.so
                   COMMAND ${CMAKE_OBJCOPY} --add-gnu-debuglink=full.debug stripped.so linked_with_id.so
                   COMMAND ${CMAKE_OBJCOPY} --compress-debug-sections=zlib full.so zlib.so
                   COMMAND ${GNU_OBJCOPY} --compress-debug-sections=zstd full.so zstd.so
                   COMMAND ${CMAKE_OBJCOPY} --strip-all --keep-symbol=hidden full.debug mini.debug
                   COMMAND xz --force mini.debug
                   COMMAND ${CMAKE_OBJCOPY} --add-section .gnu_debugdata=mini.debug.xz stripped.so mini.so)

symbolizer_fixture(no_id)
target_link_options(symbolizer_no_id PRIVATE -Wl,--build-id=none)
add_custom_command(TARGET symbolizer_no_id POST_BUILD COMMAND ${CMAKE_OBJCOPY} --only-keep-debug no_id.so no_id.debug
                   COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=no_id.debug no_id.so linked.so
                   COMMAND ${CMAKE_OBJCOPY} --redefine-sym hidden=renamed no_id.so renamed.so)

symbolizer_fixture(other)
target_link_options(symbolizer_other PRIVATE -Wl,--build-id=none)
target_compile_definitions(symbolizer_other PRIVATE OTHER_VERSION)

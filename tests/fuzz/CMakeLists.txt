# scripts/sanitize makes the build in which these are programs. In any other they are only compiled, so that
# they keep up with the code, and the linter sees them.
option(LJPROF_FUZZERS "Link the fuzzers with libFuzzer" OFF)

function(fuzzer name)
    if(LJPROF_FUZZERS)
        add_executable(${name} ${name}.c)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name} OBJECT ${name}.c)
    endif()
    target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

fuzzer(capture_fuzzer ljprof_cli)
fuzzer(heap_fuzzer arena_vm)
fuzzer(ring_fuzzer ljprof_cli)
fuzzer(walker_fuzzer ljprof_setup)

add_library(take_seeds MODULE take_seeds.c)
target_link_libraries(take_seeds PRIVATE ljprof_setup ljprof_layout ljprof_symbolize)
target_link_options(take_seeds PRIVATE LINKER:-z,now LINKER:--exclude-libs,ALL)

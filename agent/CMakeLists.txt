add_subdirectory(api)

# The agent's part of the signal handler. The rest is ljprof_inspect.
ljprof_sources(sampler_sources sampler state)
add_library(ljprof_sampler STATIC ${sampler_sources})
target_link_libraries(ljprof_sampler PUBLIC ljprof_inspect)
# With glibc any other model may allocate at a variable's first use. musl never does, and refuses this one in a
# library that dlopen loads.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h IS_GLIBC)
if(IS_GLIBC)
    target_compile_options(ljprof_sampler PUBLIC -ftls-model=initial-exec)
else()
    set(also_allowed __tls_get_addr)
endif()
# Else no function that other files call is inlined in its own.
target_compile_options(ljprof_sampler PRIVATE -fno-semantic-interposition -ffunction-sections)

add_custom_command(OUTPUT signal_safe.o
    COMMAND ${CMAKE_COMMAND} -DLINKER=${CMAKE_LINKER} -DNM=${CMAKE_NM}
            "-DARCHIVES=$<TARGET_FILE:ljprof_sampler>$<SEMICOLON>$<TARGET_FILE:ljprof_inspect>"
            -DALLOWLIST=${CMAKE_CURRENT_SOURCE_DIR}/signal_safe_calls.txt -DALSO_ALLOWED=${also_allowed} -DOUTPUT=signal_safe.o
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_signal_safety.cmake
    DEPENDS ljprof_sampler ljprof_inspect signal_safe_calls.txt check_signal_safety.cmake
    COMMENT "Checking that the handler's code is async-signal-safe" VERBATIM)
add_custom_target(signal_safety DEPENDS signal_safe.o)

ljprof_sources(agent_sources api interpose lifecycle instruments linking)
add_library(ljprof_agent SHARED ${agent_sources})
target_link_libraries(ljprof_agent PRIVATE ljprof_setup ljprof_sampler ljprof_layout pthread rt)
add_dependencies(ljprof_agent signal_safety)
target_compile_definitions(ljprof_agent PRIVATE LJPROF_PROGRAM_FROM_LIBRARY="../bin/ljprof")
# These files end functions in tail calls, which must be jumps in any kind of build.
set_source_files_properties(interpose/thread_start.c interpose/timer_threads.c interpose/system_call.c
                            linking/system_call.c sampler/fault_handler.c PROPERTIES COMPILE_OPTIONS -O2)
# Old programs call what is deprecated.
set_source_files_properties(interpose/signal_actions.c PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
# Nothing is bound lazily inside the handler, and the handler's code is never unloaded.
target_link_options(ljprof_agent PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/sample_path.ld
    LINKER:-z,now,-z,relro,-z,nodelete,-z,defs,-Bsymbolic-functions,--wrap=syscall)
set_target_properties(ljprof_agent PROPERTIES
    OUTPUT_NAME ljprof
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map;${CMAKE_CURRENT_SOURCE_DIR}/sample_path.ld")
install(TARGETS ljprof_agent LIBRARY DESTINATION lib)

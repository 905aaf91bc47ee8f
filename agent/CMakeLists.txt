add_subdirectory(api)
add_subdirectory(layout)

# All that runs inside the signal handler.
file(GLOB signal_sources CONFIGURE_DEPENDS signal/*.c)
add_library(ljprof_signal STATIC ${signal_sources})
target_link_libraries(ljprof_signal PUBLIC ljprof_contract)
# Any other model may allocate at a variable's first use.
target_compile_options(ljprof_signal PUBLIC -ftls-model=initial-exec)
# Else no function that other files call is inlined in its own.
target_compile_options(ljprof_signal PRIVATE -fno-semantic-interposition)

add_custom_command(OUTPUT signal_safe.o
    COMMAND ${CMAKE_COMMAND} -DLINKER=${CMAKE_LINKER} -DNM=${CMAKE_NM} -DARCHIVE=$<TARGET_FILE:ljprof_signal>
            -DALLOWLIST=${CMAKE_CURRENT_SOURCE_DIR}/signal/allowlist.txt -DOUTPUT=signal_safe.o
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_signal_safety.cmake
    DEPENDS ljprof_signal signal/allowlist.txt check_signal_safety.cmake
    COMMENT "Checking that the handler's code is async-signal-safe")
add_custom_target(signal_safety DEPENDS signal_safe.o)

# Apart from the agent, because every program that walks native stacks loads libunwind this way.
add_library(ljprof_unwind_library STATIC unwind_library.c)
target_link_libraries(ljprof_unwind_library PUBLIC ljprof_signal ${CMAKE_DL_LIBS})

file(GLOB agent_sources CONFIGURE_DEPENDS *.c interpose/*.c vm/*.c api/*.c)
list(FILTER agent_sources EXCLUDE REGEX "/unwind_library\\.c$")
add_library(ljprof_agent SHARED ${agent_sources})
target_link_libraries(ljprof_agent PRIVATE ljprof_unwind_library ljprof_signal ljprof_layout)
add_dependencies(ljprof_agent signal_safety)
target_compile_definitions(ljprof_agent PRIVATE LJPROF_PROGRAM_FROM_LIBRARY="../bin/ljprof")
# A new thread's first function must end in a tail call, in any kind of build.
set_source_files_properties(interpose/thread_start.c PROPERTIES COMPILE_OPTIONS -O2)
# Nothing is bound lazily inside the handler, and the handler's code is never unloaded.
target_link_options(ljprof_agent PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-z,now,-z,relro,-z,nodelete,-z,defs,-Bsymbolic-functions)
set_target_properties(ljprof_agent PROPERTIES
    OUTPUT_NAME ljprof
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS ljprof_agent LIBRARY DESTINATION lib)

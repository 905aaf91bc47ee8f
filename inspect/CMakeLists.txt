# What reads a process. All of it is async-signal-safe: the agent's handler links it, and the build checks it.
ljprof_sources(inspect_sources memory arch elf luajit unwind walk encode)
list(FILTER inspect_sources EXCLUDE REGEX "/unwind/library\\.c$")
add_library(ljprof_inspect STATIC ${inspect_sources})
target_link_libraries(ljprof_inspect PUBLIC ljprof_contract)
# Else no function that other files call is inlined in its own.
target_compile_options(ljprof_inspect PRIVATE -fno-semantic-interposition)

# These two run once, outside the handler.
add_library(ljprof_unwind_library STATIC unwind/library.c)
target_link_libraries(ljprof_unwind_library PUBLIC ljprof_inspect ${CMAKE_DL_LIBS})

ljprof_sources(layout_sources layout)
add_library(ljprof_layout STATIC ${layout_sources})
target_link_libraries(ljprof_layout PUBLIC ljprof_inspect)

install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/ljprof-layout DESTINATION bin)

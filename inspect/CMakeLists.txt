# What reads a process. All of it is async-signal-safe: the agent's handler links it, and the build checks it.
ljprof_sources(inspect_sources memory arch elf luajit unwind walk encode)
add_library(ljprof_inspect STATIC ${inspect_sources})
target_link_libraries(ljprof_inspect PUBLIC ljprof_contract)
# Else no function that other files call is inlined in its own.
target_compile_options(ljprof_inspect PRIVATE -fno-semantic-interposition -ffunction-sections)

# These two run outside the handler.
add_library(ljprof_setup STATIC setup/own_modules_refresh.c)
target_link_libraries(ljprof_setup PUBLIC ljprof_inspect ${CMAKE_DL_LIBS})
if(LJPROF_LIBUNWIND)
    target_include_directories(ljprof_inspect SYSTEM PUBLIC ${LJPROF_LIBUNWIND}/include)
    target_link_directories(ljprof_setup PUBLIC ${LJPROF_LIBUNWIND}/lib)
endif()
if(LJPROF_LIBUNWIND OR LJPROF_STATIC)
    target_sources(ljprof_setup PRIVATE setup/unwind_library_linked.c)
    target_link_libraries(ljprof_setup PUBLIC unwind-${CMAKE_SYSTEM_PROCESSOR} unwind $<$<BOOL:${LJPROF_STATIC}>:lzma>)
else()
    target_sources(ljprof_setup PRIVATE setup/unwind_library_loaded.c)
endif()

ljprof_sources(layout_sources layout)
add_library(ljprof_layout STATIC ${layout_sources})
target_link_libraries(ljprof_layout PUBLIC ljprof_inspect)

install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/ljprof-layout DESTINATION bin)

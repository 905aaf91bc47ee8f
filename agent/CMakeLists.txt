add_subdirectory(api)
add_subdirectory(layout)

# All that runs inside the signal handler.
file(GLOB signal_sources CONFIGURE_DEPENDS signal/*.c)
add_library(ljprof_signal STATIC ${signal_sources})
target_link_libraries(ljprof_signal PUBLIC ljprof_contract)

# Apart from the agent, because every program that walks native stacks loads libunwind this way.
add_library(ljprof_unwind_library STATIC unwind_library.c)
target_link_libraries(ljprof_unwind_library PUBLIC ljprof_signal ${CMAKE_DL_LIBS})

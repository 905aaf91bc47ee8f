add_subdirectory(layout)

# All that runs inside the signal handler.
file(GLOB signal_sources CONFIGURE_DEPENDS signal/*.c)
add_library(ljprof_signal STATIC ${signal_sources})
target_link_libraries(ljprof_signal PUBLIC ljprof_contract)

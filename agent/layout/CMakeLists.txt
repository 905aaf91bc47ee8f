# Finds LuaJIT and its layout. It uses nothing else of the agent, so that tools and tests can link it alone.
file(GLOB layout_sources CONFIGURE_DEPENDS *.c)
add_library(ljprof_layout STATIC ${layout_sources})
target_link_libraries(ljprof_layout PUBLIC ljprof_contract)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/ljprof-layout DESTINATION bin)

file(GLOB browser_sources CONFIGURE_DEPENDS page/* svg/*)
add_custom_command(OUTPUT embedded.c DEPENDS embed.cmake ${browser_sources}
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.c -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
add_library(ljprof_embedded STATIC embedded.c)
target_link_libraries(ljprof_embedded PRIVATE ljprof_contract)

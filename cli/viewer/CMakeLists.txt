# esbuild is a native program, so the build needs no Node.js.
find_program(ESBUILD esbuild REQUIRED)
file(GLOB browser_sources CONFIGURE_DEPENDS common/* page/* svg/*)
set(bundles page.js page.css flame_svg.js)
list(TRANSFORM bundles PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_command(OUTPUT ${bundles} DEPENDS ${browser_sources} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                   COMMAND ${ESBUILD} page=page/main.js page=page/page.css flame_svg=svg/flame_svg.js --bundle
                           --format=esm --charset=utf8 --log-level=warning --outdir=${CMAKE_CURRENT_BINARY_DIR})

configure_file(embedded.c.in embedded.c @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.c PROPERTIES
                            OBJECT_DEPENDS "${bundles};${CMAKE_CURRENT_SOURCE_DIR}/page/page.html")
add_library(ljprof_embedded STATIC ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)

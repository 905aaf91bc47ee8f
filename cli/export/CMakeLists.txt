pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h DEPENDS pprof.proto
                   COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. pprof.proto)
add_library(ljprof_pprof STATIC pprof.pb-c.c)
target_include_directories(ljprof_pprof SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ljprof_pprof PUBLIC PkgConfig::PROTOBUF_C)

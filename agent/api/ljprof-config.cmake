# find_package(ljprof) gives the target ljprof::ljprof.
if(NOT TARGET ljprof::ljprof)
    get_filename_component(ljprof_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
    add_library(ljprof::ljprof SHARED IMPORTED)
    set_target_properties(
        ljprof::ljprof PROPERTIES IMPORTED_LOCATION "${ljprof_prefix}/lib/libljprof.so" IMPORTED_SONAME libljprof.so
                                  INTERFACE_INCLUDE_DIRECTORIES "${ljprof_prefix}/include")
    unset(ljprof_prefix)
endif()

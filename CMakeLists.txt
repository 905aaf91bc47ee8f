cmake_minimum_required(VERSION 3.22)
project(ljprof VERSION 0.1.0 DESCRIPTION "A sampling profiler for LuaJIT" LANGUAGES C)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    message(FATAL_ERROR "ljprof runs on Linux on x86-64 only")
endif()
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()

option(LJPROF_TESTS "Build the tests" OFF)
option(LJPROF_WERROR "Treat warnings as errors" ${LJPROF_TESTS})

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE LJPROF_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wundef -Wvla $<$<BOOL:${LJPROF_WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)

# Sets `variable` to the C files in and below the folders. Of an arch folder, only this processor's count.
function(ljprof_sources variable)
    list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE all CONFIGURE_DEPENDS ${patterns})
    set(own ${all})
    list(FILTER own INCLUDE REGEX "/arch/${CMAKE_SYSTEM_PROCESSOR}/[^/]*$")
    list(FILTER all EXCLUDE REGEX "/arch/[^/]*/[^/]*$")
    set(${variable} ${all} ${own} PARENT_SCOPE)
endfunction()

add_subdirectory(include)
add_subdirectory(inspect)
add_subdirectory(agent)
add_subdirectory(symbolize)
add_subdirectory(cli)
include(scripts/package.cmake)

if(LJPROF_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

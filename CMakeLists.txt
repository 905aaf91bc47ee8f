cmake_minimum_required(VERSION 3.22)
project(ljprof VERSION 0.1.0 DESCRIPTION "A sampling profiler for LuaJIT" LANGUAGES C)

# The name of this processor's folders under each arch/.
string(REPLACE aarch64 arm64 LJPROF_ARCH "${CMAKE_SYSTEM_PROCESSOR}")
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT LJPROF_ARCH MATCHES "^(x86_64|arm64)$" OR CMAKE_SIZEOF_VOID_P LESS 8)
    message(FATAL_ERROR "ljprof runs on 64-bit Linux, on x86-64 and arm64 only")
endif()
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()

option(LJPROF_TESTS "Build the tests" OFF)
option(LJPROF_WERROR "Treat warnings as errors" ${LJPROF_TESTS})

# For scripts/release, which builds the agent and the command with different compilers.
set(LJPROF_PART "" CACHE STRING "agent or command, to build only that")
set(LJPROF_LIBUNWIND "" CACHE PATH "The prefix of a position-independent libunwind to link into the agent")
option(LJPROF_STATIC "Link the command statically" OFF)
mark_as_advanced(LJPROF_PART LJPROF_LIBUNWIND LJPROF_STATIC)

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE LJPROF_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wundef -Wvla $<$<BOOL:${LJPROF_WERROR}>:-Werror>)
# Constants are enumerators here, and a recent clang's -Wconversion objects to any arithmetic on those.
add_compile_options("$<$<C_COMPILER_ID:Clang>:-Wno-enum-enum-conversion;-Wno-enum-float-conversion>")
# Else an atomic operation is a call into libgcc, which needs a constructor and a recent glibc.
add_compile_options($<$<STREQUAL:${LJPROF_ARCH},arm64>:-mno-outline-atomics>)

find_package(PkgConfig REQUIRED)
if(LJPROF_STATIC)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
    set(PKG_CONFIG_EXECUTABLE ${PKG_CONFIG_EXECUTABLE} --static)
    add_link_options(-static)
endif()

# Sets `variable` to the C files in and below the folders. Of an arch folder, only this processor's count.
function(ljprof_sources variable)
    list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE all CONFIGURE_DEPENDS ${patterns})
    set(own ${all})
    list(FILTER own INCLUDE REGEX "/arch/${LJPROF_ARCH}/[^/]*$")
    list(FILTER all EXCLUDE REGEX "/arch/[^/]*/[^/]*$")
    set(${variable} ${all} ${own} PARENT_SCOPE)
endfunction()

add_subdirectory(include)
add_subdirectory(inspect)
if(NOT LJPROF_PART STREQUAL "command")
    add_subdirectory(agent)
endif()
if(NOT LJPROF_PART STREQUAL "agent")
    add_subdirectory(symbolize)
    add_subdirectory(cli)
    include(scripts/package.cmake)
endif()

if(LJPROF_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

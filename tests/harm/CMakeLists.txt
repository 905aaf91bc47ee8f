# Programs that do to a profiler what real hosts do. tests/process/test_no_harm.py runs them.
pkg_check_modules(HARM_LUAJIT REQUIRED IMPORTED_TARGET luajit)

add_executable(harm_host host.c closing.c descriptors.c filter.c forks.c memory.c processes.c signals.c threads.c
               resets.c unseen.c)
target_link_libraries(harm_host PRIVATE PkgConfig::HARM_LUAJIT m)
target_include_directories(harm_host PRIVATE arch/${LJPROF_ARCH})

add_executable(harm_sandbox sandbox.c filter.c)

add_library(harm_plugin MODULE plugin.c)
add_executable(harm_late_host late_host.c)
add_library(harm_throttle MODULE throttle.c)
add_library(harm_resetter MODULE resetter.c)
set_source_files_properties(resets.c PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)

add_executable(harm_fault_host fault_host.c)
target_link_libraries(harm_fault_host PRIVATE ljprof_contract PkgConfig::HARM_LUAJIT)

add_executable(harm_waits waits.c)
target_link_libraries(harm_waits PRIVATE ljprof_contract PkgConfig::HARM_LUAJIT)

add_executable(harm_sharing_host sharing_host.c arch/${LJPROF_ARCH}/plain.c)
target_link_libraries(harm_sharing_host PRIVATE PkgConfig::HARM_LUAJIT)

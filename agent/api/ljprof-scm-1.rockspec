-- From the top of a checkout: luarocks make agent/api/ljprof-scm-1.rockspec
rockspec_format = "3.0"
package = "ljprof"
version = "scm-1"
source = { url = "git+file://." }
description = {
  summary = "A sampling profiler for LuaJIT",
  detailed = "Shows where a program spends its time, in one stack of C functions, Lua functions and traces.",
  license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua == 5.1" }
build = {
  type = "cmake",
  variables = {
    CMAKE_BUILD_TYPE = "None",
    CMAKE_C_FLAGS = "$(CFLAGS)",
    CMAKE_INSTALL_PREFIX = "$(PREFIX)/prefix",
    LJPROF_ROCK = "$(PREFIX)",
  },
  copy_directories = {},
}

# What the agent and the recorder share. A folder's name is part of each include: "contract/ring.h",
# "agent/signal/walker.h", "base/allocate.h".
file(GLOB sources CONFIGURE_DEPENDS contract/*.c)
add_library(ljprof_contract STATIC ${sources})
target_include_directories(ljprof_contract PUBLIC . ${PROJECT_SOURCE_DIR})

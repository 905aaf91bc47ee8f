# Headers only. A folder's name is part of each include: "contract/ring.h", "inspect/walk/walker.h".
add_library(ljprof_contract INTERFACE)
target_include_directories(ljprof_contract INTERFACE . ${PROJECT_SOURCE_DIR})

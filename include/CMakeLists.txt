# Headers only. A folder's name is part of each include: "contract/ring.h", "inspect/walk/walker.h".
add_library(ljprof_contract INTERFACE)
target_include_directories(ljprof_contract INTERFACE . ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/arch)

# "FOLDER/arch/NAME.h" is FOLDER/arch/PROCESSOR/NAME.h, so that no other file has to name a processor.
foreach(library include inspect agent symbolize cli)
    file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${library}/*.h)
    list(FILTER headers INCLUDE REGEX "/arch/${LJPROF_ARCH}/")
    foreach(header ${headers})
        string(REGEX REPLACE "^(include/)?(.*/arch)/.*" "${PROJECT_BINARY_DIR}/arch/\\2" folder ${header})
        get_filename_component(name ${header} NAME)
        file(MAKE_DIRECTORY ${folder})
        file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${folder}/${name} SYMBOLIC)
    endforeach()
endforeach()
target_include_directories(ljprof_contract INTERFACE . ${PROJECT_SOURCE_DIR})

# An agent and a recorder work together only if they were built from the same contract, comments aside.
file(GLOB_RECURSE contract_files CONFIGURE_DEPENDS contract/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${contract_files})
set(contract "")
foreach(file ${contract_files})
    file(READ ${file} text)
    string(REGEX REPLACE "/\\*[^*]*\\*+([^/*][^*]*\\*+)*/|[ \n]" "" text "${text}")
    string(APPEND contract "${text}")
endforeach()
string(SHA1 contract_hash "${contract}")
file(CONFIGURE OUTPUT contract_hash.h CONTENT "#define CONTRACT_HASH \"${contract_hash}\"\n")
target_include_directories(ljprof_contract INTERFACE ${CMAKE_CURRENT_BINARY_DIR})

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each folder with a CMakeLists.txt builds its own part.
file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
    get_filename_component(folder ${part} DIRECTORY)
    add_subdirectory(${folder})
endforeach()

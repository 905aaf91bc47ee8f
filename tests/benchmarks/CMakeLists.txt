add_subdirectory(overhead)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(write_manual ${sources})
target_link_libraries(write_manual PRIVATE ljprof_cli)

# The folder starts empty, so that a command that is gone leaves no page behind.
set(manual ${PROJECT_BINARY_DIR}/manual)
add_custom_command(TARGET write_manual POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual}
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${manual}
                   COMMAND ${CMAKE_COMMAND} -E chdir ${manual} ${CMAKE_CROSSCOMPILING_EMULATOR}
                           $<TARGET_FILE:write_manual> VERBATIM)

install(DIRECTORY ${manual}/ DESTINATION share/man/man1 FILES_MATCHING PATTERN *.1)
install(FILES ${manual}/ljprof.bash DESTINATION share/bash-completion/completions RENAME ljprof)
install(FILES ${manual}/ljprof.fish DESTINATION share/fish/vendor_completions.d)
# Debian's zsh looks in vendor-completions under /usr; every zsh looks in site-functions under /usr/local.
install(FILES ${manual}/ljprof.zsh DESTINATION share/zsh/site-functions RENAME _ljprof)
install(FILES ${manual}/ljprof.zsh DESTINATION share/zsh/vendor-completions RENAME _ljprof)

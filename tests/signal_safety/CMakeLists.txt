add_library(unsafe_handler STATIC unsafe_handler.c)

set(check ${CMAKE_COMMAND} -DLINKER=${CMAKE_LINKER} -DNM=${CMAKE_NM} -DARCHIVES=$<TARGET_FILE:unsafe_handler>
          -DALLOWLIST=${PROJECT_SOURCE_DIR}/agent/signal_safe_calls.txt)
set(script -P ${PROJECT_SOURCE_DIR}/agent/check_signal_safety.cmake)

add_test(NAME signal_safety_check_fails_on_malloc COMMAND ${check} -DOUTPUT=fails.o ${script})
set_tests_properties(signal_safety_check_fails_on_malloc PROPERTIES WILL_FAIL ON)

add_test(NAME signal_safety_check_names_only_the_unsafe_call COMMAND ${check} -DOUTPUT=names.o ${script})
set_tests_properties(signal_safety_check_names_only_the_unsafe_call PROPERTIES
                     PASS_REGULAR_EXPRESSION "code uses malloc, not known")

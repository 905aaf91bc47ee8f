# Fails if the objects in ARCHIVES use a symbol that neither they nor ALLOWLIST have.
#   cmake -DLINKER=ld -DNM=nm -DARCHIVES=x.a -DALLOWLIST=x.txt -DOUTPUT=x.o -P check_signal_safety.cmake
cmake_minimum_required(VERSION 3.22)

execute_process(COMMAND ${LINKER} -r --whole-archive ${ARCHIVES} -o ${OUTPUT} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${NM} --undefined-only --portability ${OUTPUT} OUTPUT_VARIABLE listing
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE " [^\n]*\n" ";" used "${listing}")
file(STRINGS ${ALLOWLIST} allowed REGEX "^[A-Za-z_]")
list(REMOVE_ITEM used ${allowed} ${ALSO_ALLOWED} "")
# A build for sanitizers or coverage is never preloaded into anyone's program.
list(FILTER used EXCLUDE REGEX "^__((a|t|ub)san|sanitizer|sancov|gcov|(start|stop)___sancov)_")
if(used)
    file(REMOVE ${OUTPUT})
    list(JOIN used ", " names)
    message(FATAL_ERROR "The signal handler's code uses ${names}, not known to be async-signal-safe. "
                        "Keep that out of the handler, or add it to ${ALLOWLIST} if it is safe.")
endif()

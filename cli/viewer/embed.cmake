# Writes OUTPUT, the C file behind embedded.h. Run with cmake -DOUTPUT=FILE -P.
#
# The page's modules become one, by dropping their imports. So they share one scope, no two may declare the
# same name, and what one module uses of another while it loads must be in FIRST_MODULES.
cmake_minimum_required(VERSION 3.22)
set(FIRST_MODULES dom.js paint.js view.js row_list.js)
set(page ${CMAKE_CURRENT_LIST_DIR}/page)

function(read_files variable)
    set(all "")
    foreach(name ${ARGN})
        file(READ ${page}/${name} text)
        string(APPEND all "${text}\n")
    endforeach()
    set(${variable} "${all}" PARENT_SCOPE)
endfunction()

function(append_text name text)
    string(HEX "${text}" digits)
    string(REGEX REPLACE "(................................................)" "\\1\"\n\"" digits "${digits}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "\\\\x\\1" digits "${digits}")
    file(APPEND ${OUTPUT} "const char ${name}[] =\n\"${digits}\";\n")
endfunction()

file(GLOB modules RELATIVE ${page} ${page}/*.js)
list(REMOVE_ITEM modules ${FIRST_MODULES} main.js)
read_files(SCRIPT ${FIRST_MODULES} ${modules} main.js)
string(REGEX REPLACE "\nimport {[^;]*;" "" SCRIPT "${SCRIPT}")
read_files(STYLE theme.css frame.css panels.css)
file(READ ${page}/page.html html)
string(REPLACE "@STYLE@" "${STYLE}" html "${html}")
string(REPLACE "@SCRIPT@" "${SCRIPT}" html "${html}")
string(FIND "${html}" "@PROFILE@" cut)
string(SUBSTRING "${html}" 0 ${cut} start)
string(SUBSTRING "${html}" ${cut} -1 end)
string(REPLACE "@PROFILE@" "" end "${end}")
file(READ ${CMAKE_CURRENT_LIST_DIR}/svg/flame_svg.js svg_script)

file(WRITE ${OUTPUT} "#include \"cli/viewer/embedded.h\"\n")
append_text(embedded_page_start "${start}")
append_text(embedded_page_end "${end}")
append_text(embedded_svg_script "${svg_script}")

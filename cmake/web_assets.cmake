# Run with -P. Builds the web page from SOURCE in the folder WORK, and writes its files as C++ to OUTPUT.
# WANTED is BEAMBROKER_WEB. With AUTO, a page that cannot be built leaves a program that serves only the API.
cmake_minimum_required(VERSION 3.22)

function(build_page failure)
    find_program(NPM npm)
    find_program(NODE NAMES node nodejs)
    if(NOT NPM OR NOT NODE)
        set(${failure} "npm and node were not found" PARENT_SCOPE)
        return()
    endif()
    file(REMOVE_RECURSE ${WORK}/src ${WORK}/out)
    file(COPY ${SOURCE}/ DESTINATION ${WORK} PATTERN node_modules EXCLUDE PATTERN tests EXCLUDE)
    set(options WORKING_DIRECTORY ${WORK} RESULT_VARIABLE code OUTPUT_VARIABLE said ERROR_VARIABLE said)
    set(code 0)
    file(SHA256 ${WORK}/package-lock.json lock)
    if(NOT EXISTS ${WORK}/node_modules/.${lock})
        execute_process(COMMAND ${NPM} ci --omit=dev --ignore-scripts --no-audit --no-fund ${options})
    endif()
    if(code STREQUAL "0")
        file(TOUCH ${WORK}/node_modules/.${lock})
        execute_process(COMMAND ${NODE} build.mjs ${WORK}/out ${options})
    endif()
    if(NOT code STREQUAL "0")
        set(${failure} "${code}\n${said}" PARENT_SCOPE)
    endif()
endfunction()

set(files "")
if(WANTED)
    build_page(failure)
    if(NOT DEFINED failure)
        file(GLOB files RELATIVE ${WORK}/out ${WORK}/out/*)
    elseif(WANTED STREQUAL "AUTO")
        message(WARNING "The program will have no web page. To try again, remove ${OUTPUT}. The cause: ${failure}")
    else()
        message(FATAL_ERROR "The web page could not be built: ${failure}")
    endif()
endif()

set(entries "")
foreach(name IN LISTS files)
    file(READ ${WORK}/out/${name} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND entries "        {\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"broker/http/assets.hpp\"

std::vector<beambroker::http::Asset> beambroker::http::assets() {
    using namespace std::string_view_literals;
    return {\n${entries}    };
}
")

# Run with -P. Builds the live page from SOURCE in the folder WORK, and writes its files as C++ to OUTPUT.
# With BEAMBROKER_WEB on AUTO, a page that cannot be built leaves a program that serves only the API. LEFT_OUT then says
# why, and STAMP is not written, so that the next build tries again.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/optional_parts.cmake)

function(build_page advice)
    find_program(NPM npm)
    find_program(NODE NAMES node nodejs)
    if(NOT NPM OR NOT NODE)
        set(${advice} "npm was not found. Install the package npm, and build again." PARENT_SCOPE)
        return()
    endif()
    file(REMOVE_RECURSE ${WORK}/src ${WORK}/out)
    file(COPY ${SOURCE}/ DESTINATION ${WORK} PATTERN node_modules EXCLUDE PATTERN tests EXCLUDE)
    set(log ${WORK}/build.log)
    set(options WORKING_DIRECTORY ${WORK} RESULT_VARIABLE code OUTPUT_FILE ${log} ERROR_FILE ${log})
    file(SHA256 ${WORK}/package-lock.json lock)
    if(NOT EXISTS ${WORK}/node_modules/.${lock})
        # By default npm tries for many minutes on a network that is closed.
        execute_process(${options} TIMEOUT 120 COMMAND ${NPM} ci --omit=dev --ignore-scripts --no-audit --no-fund
            --prefer-offline --fetch-retries=1 --fetch-retry-mintimeout=1000 --fetch-timeout=20000)
        # Some versions end with 0 when they have fetched nothing.
        if(NOT code STREQUAL "0" OR NOT EXISTS ${WORK}/node_modules/.package-lock.json)
            set(${advice} "npm could not fetch its libraries, as ${log} shows. Give npm a proxy or a mirror \
(npm config set registry URL) and build again, or bring a package that ./run deb made elsewhere. \
With ./run build -DBEAMBROKER_WEB=OFF, builds no longer try." PARENT_SCOPE)
            return()
        endif()
    endif()
    execute_process(${options} COMMAND ${NODE} build.mjs ${WORK}/out)
    if(code STREQUAL "0")
        file(TOUCH ${WORK}/node_modules/.${lock})
    else()
        set(${advice} "Its build failed, as ${log} shows. It needs Node.js 18 or later." PARENT_SCOPE)
    endif()
endfunction()

file(REMOVE ${STAMP})
set(files "")
set(absence "")
if(BEAMBROKER_WEB)
    build_page(advice)
endif()
if(BEAMBROKER_WEB AND NOT DEFINED advice)
    file(GLOB files RELATIVE ${WORK}/out ${WORK}/out/*)
else()
    describe_absence(absence BEAMBROKER_WEB "the live page" "${advice}")
endif()
file(WRITE ${LEFT_OUT} "${absence}")

set(entries "")
foreach(name IN LISTS files)
    file(READ ${WORK}/out/${name} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND entries "        {\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "broker/http/assets.hpp"

std::vector<beambroker::http::Asset> beambroker::http::assets() {
    using namespace std::string_view_literals;
    return {
@entries@    };
}
]])
if(NOT DEFINED advice)
    file(TOUCH ${STAMP})
endif()

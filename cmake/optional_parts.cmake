# The parts that a build can do without. Each has a switch: ON makes its absence an error, OFF leaves it out, and AUTO
# builds it where that is possible. The end of every build lists what was left out.
set(BEAMBROKER_CUDA AUTO CACHE STRING "Build the GPU engines: ON, OFF or AUTO")
set(BEAMBROKER_MPI AUTO CACHE STRING "Build the module for several ranks: ON, OFF or AUTO")
set(BEAMBROKER_WEB AUTO CACHE STRING "Build the live page: ON, OFF or AUTO")
set(BEAMBROKER_SYSTEMD AUTO CACHE STRING "Build the systemd service: ON, OFF or AUTO")
set(BUILD_TESTING AUTO CACHE STRING "Build the tests: ON, OFF or AUTO")

# Sets `line` to what the user is told of an absent part, or stops if the part's switch demands it.
function(describe_absence line switch part advice)
    if(NOT ${switch})
        set(advice "${switch} is OFF. To get it, build with -D${switch}=ON.")
    elseif(NOT ${switch} STREQUAL "AUTO")
        message(FATAL_ERROR "${switch} is ON, but the build cannot have ${part}. ${advice}")
    endif()
    set(${line} "Left out: ${part}. ${advice}\n" PARENT_SCOPE)
endfunction()

function(leave_out switch part advice)
    describe_absence(line ${switch} "${part}" "${advice}")
    set_property(GLOBAL APPEND_STRING PROPERTY LEFT_OUT "${line}")
endfunction()

# CMake believes what it once found. If `file` is no longer in the cached `folder`, it must look again.
function(forget_if_gone folder file cached_names)
    if(${folder} AND NOT EXISTS "${${folder}}/${file}")
        get_cmake_property(names CACHE_VARIABLES)
        list(FILTER names INCLUDE REGEX "${cached_names}")
        foreach(name IN LISTS names)
            unset(${name} CACHE)
        endforeach()
    endif()
endfunction()

# Whether the page can be built shows only during the build, so web_assets.cmake writes a list of its own.
function(report_left_out_after)
    get_property(lines GLOBAL PROPERTY LEFT_OUT)
    file(WRITE ${PROJECT_BINARY_DIR}/left_out.txt "${lines}")
    add_custom_target(program ALL COMMENT "Built ${PROJECT_BINARY_DIR}/beambroker" USES_TERMINAL
        COMMAND ${CMAKE_COMMAND} -E cat left_out.txt left_out_page.txt)
    add_dependencies(program ${ARGN})
endfunction()

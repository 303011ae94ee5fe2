cmake_minimum_required(VERSION 3.22)
project(beambroker VERSION 0.1.0 LANGUAGES C CXX)

set(BEAMBROKER_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")
option(BEAMBROKER_WERROR "Treat warnings as errors" $ENV{BEAMBROKER_WERROR})
option(BEAMBROKER_FUZZ "Build the fuzzer instead of the tests, as tests/fuzz/run.sh does" OFF)

include(cmake/optional_parts.cmake)
include(cmake/compiler.cmake)
include(cmake/cuda.cmake)
include(cmake/unity.cmake)
include(cmake/dependencies.cmake)
include(GNUInstallDirs)

# One library per folder. It links only the folders that it may include.
function(beambroker_library name)
    add_library(${name} STATIC ${ARGN})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
    compile_by_folder(${name})
endfunction()

# Clang cannot read gemmi 0.5's headers as C++20, so the files that include them are C++17.
function(use_gemmi library)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -std=c++17)
    target_include_directories(${library} SYSTEM PRIVATE ${GEMMI_INCLUDE})
    if(GEMMI_LIBRARY)
        target_link_libraries(${library} PRIVATE ${GEMMI_LIBRARY} ZLIB::ZLIB)
    endif()
endfunction()

add_subdirectory(core)
add_subdirectory(config)
add_subdirectory(gpu)
add_subdirectory(analysis)
add_subdirectory(writer)
add_subdirectory(broker)
add_subdirectory(packaging)

if(BEAMBROKER_FUZZ)
    add_subdirectory(tests/fuzz)
elseif(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()

report_left_out_after(beambroker installable)

# folder_library(NAME [FOLDERS folder...] [USES library...] [EXCEPT file...])
#
# Makes the library of some folders, or else of this one. It has their .cpp files, with CUDA their .cu and *_gpu.cpp
# files, and without it their *_none.cpp files. Its files may include its own headers and those of the libraries that it
# USES, directly or not, and the build fails if one includes any other. A library must exist before it is used, so there
# can be no cycle.
function(folder_library name)
    cmake_parse_arguments(PARSE_ARGV 1 given "" "" "FOLDERS;USES;EXCEPT")
    if(NOT given_FOLDERS)
        set(given_FOLDERS .)
    endif()
    set(files "")
    set(allowed "")
    foreach(folder IN LISTS given_FOLDERS)
        get_filename_component(folder ${folder} ABSOLUTE)
        file(GLOB found CONFIGURE_DEPENDS ${folder}/*.?pp ${folder}/*.cu ${folder}/*.cuh)
        list(APPEND files ${found})
        file(RELATIVE_PATH from_root ${PROJECT_SOURCE_DIR} ${folder})
        list(APPEND allowed ${from_root})
    endforeach()
    foreach(used IN LISTS given_USES)
        if(NOT TARGET ${used})
            message(FATAL_ERROR "${name} cannot use ${used}, which does not come before it.")
        endif()
        get_target_property(theirs ${used} MAY_INCLUDE)
        list(APPEND allowed ${theirs})
    endforeach()
    list(REMOVE_DUPLICATES allowed)

    set(checked ${CMAKE_CURRENT_BINARY_DIR}/${name}.includes)
    set(check ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
    file(CONFIGURE OUTPUT ${checked}.cmake CONTENT "set(FILES \"${files}\")\nset(ALLOWED \"${allowed}\")\n")
    add_custom_command(OUTPUT ${checked} DEPENDS ${files} ${check} ${checked}.cmake COMMENT "Checking what ${name} includes"
        COMMAND ${CMAKE_COMMAND} -DSTAMP=${checked} -P ${check})

    list(FILTER files EXCLUDE REGEX "\\.(hpp|cuh)$")
    if(WITH_CUDA)
        list(FILTER files EXCLUDE REGEX "_none\\.cpp$")
    else()
        list(FILTER files EXCLUDE REGEX "(\\.cu|_gpu\\.cpp)$")
    endif()
    foreach(file IN LISTS given_EXCEPT)
        list(REMOVE_ITEM files ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    endforeach()
    if(BEAMBROKER_UNITY)
        join_cuda_sources(files)
    endif()
    add_library(${name} STATIC ${files})
    # As a source of the library, the check would hold its files back until the libraries that it uses are built.
    add_custom_target(${name}_includes DEPENDS ${checked})
    add_dependencies(${name} ${name}_includes)
    set_target_properties(${name} PROPERTIES MAY_INCLUDE "${allowed}")
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PUBLIC ${given_USES})
    compile_by_folder(${name})
endfunction()

# optimise(LEVEL library...) lowers the optimisation of a release build, which saves up to a third of the compiling.
# Level 1 is for libraries that no frame passes through, and 2 for those that hand frames on without touching each pixel.
function(optimise level)
    foreach(library IN LISTS ARGN)
        target_compile_options(${library} PRIVATE $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O${level}>)
    endforeach()
endfunction()

# Most of a file's compile time goes on the templates that it shares with its neighbours, so the files of one folder
# are compiled as one unit. Names in their unnamed namespaces must therefore differ within the folder.
option(BEAMBROKER_UNITY "Compile each folder's files as one unit" ON)

# CMake keeps apart the files that have options of their own. We keep apart vector code, which includes itself, and a file
# that uses one of the project's namespaces throughout, which its neighbours would then do too.
function(group_sources_by_folder target)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(FILTER sources EXCLUDE REGEX "_simd\\.cpp$")
    foreach(source IN LISTS sources)
        cmake_path(ABSOLUTE_PATH source)
        file(STRINGS ${source} directives REGEX "^using namespace [a-z_]+;")
        if(directives)
            continue()
        endif()
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME name)
        # Clang's analyser follows included .cpp files only from a file with this word in its name.
        set_property(SOURCE ${source} PROPERTY UNITY_GROUP UnifiedSource_${name})
    endforeach()
endfunction()

# CMake before 3.31 has no such units for CUDA, whose compiler reads every header once for each kind of card.
function(join_cuda_sources list_name)
    set(sources ${${list_name}})
    set(folders ${sources})
    list(FILTER folders INCLUDE REGEX "\\.cu$")
    list(TRANSFORM folders REPLACE "/[^/]*$" "")
    list(REMOVE_DUPLICATES folders)
    foreach(folder IN LISTS folders)
        file(GLOB members ${folder}/*.cu)
        list(REMOVE_ITEM sources ${members})
        string(REPLACE "${PROJECT_SOURCE_DIR}/" "" members "${members}")
        list(TRANSFORM members REPLACE ".+" "#include \"\\0\"\n")
        list(JOIN members "" text)
        cmake_path(GET folder FILENAME name)
        file(CONFIGURE OUTPUT UnifiedSource_${name}.cu CONTENT "${text}")
        list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/UnifiedSource_${name}.cu)
    endforeach()
    set(${list_name} ${sources} PARENT_SCOPE)
endfunction()

# It takes effect at the end of the calling folder, when the target has all its sources.
function(compile_by_folder)
    foreach(target IN LISTS ARGN)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ${BEAMBROKER_UNITY} UNITY_BUILD_MODE GROUP)
        cmake_language(EVAL CODE "cmake_language(DEFER CALL group_sources_by_folder ${target})")
    endforeach()
endfunction()

# The interfaces and the pipeline, which are all that the daemon may include.
folder_library(bb_analysis USES bb_config bb_gpu)

set(shared conversion pixels panels azint spots roi figures shared)
folder_library(bb_stages FOLDERS ${shared} USES bb_analysis)
target_link_libraries(bb_stages PUBLIC PkgConfig::hwy)
target_include_directories(bb_stages SYSTEM PUBLIC ${EIGEN_INCLUDE})

folder_library(bb_nufft FOLDERS nufft USES bb_analysis)
target_link_libraries(bb_nufft PRIVATE PkgConfig::hwy)
target_include_directories(bb_nufft SYSTEM PRIVATE ${EIGEN_INCLUDE})

# Any other folder that has a technique.cpp is a library, with its subfolders. None may include another.
file(GLOB techniques CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */technique.cpp)
list(TRANSFORM techniques REPLACE "/.*" "")
list(REMOVE_ITEM techniques ${shared})
foreach(technique IN LISTS techniques)
    file(GLOB subfolders CONFIGURE_DEPENDS ${technique}/*/*.?pp)
    list(TRANSFORM subfolders REPLACE "/[^/]*$" "")
    list(REMOVE_DUPLICATES subfolders)
    folder_library(bb_${technique} FOLDERS ${technique} ${subfolders} USES bb_stages bb_nufft)
endforeach()
list(TRANSFORM techniques PREPEND bb_)
set(technique_libraries ${techniques} PARENT_SCOPE)

use_gemmi(bb_crystallography crystallography/index/cell_algebra.cpp crystallography/merge/space_group.cpp)
# Without it, the builds under a sanitizer would take minutes for a fit.
set_source_files_properties(scmos/ncs_simd.cpp scattering/fit/summer_simd.cpp PROPERTIES COMPILE_OPTIONS -O3)
# Or for a slice.
set_source_files_properties(nufft/tile_simd.cpp PROPERTIES COMPILE_OPTIONS -O2)

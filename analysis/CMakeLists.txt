beambroker_library(bb_analysis backend.cpp backend_cpu.cpp pipeline.cpp plan.cpp plan_memory.cpp)
target_link_libraries(bb_analysis PUBLIC bb_core bb_config bb_gpu PRIVATE PkgConfig::hwy)
target_include_directories(bb_analysis SYSTEM PRIVATE ${EIGEN_INCLUDE})
if(WITH_CUDA)
    target_sources(bb_analysis PRIVATE backend_gpu.cpp)
else()
    target_sources(bb_analysis PRIVATE backend_no_gpu.cpp)
endif()

# A stage is a folder: its .cpp files are compiled, its .cu files only with CUDA, and *_none.cpp only without.
file(GLOB stage_sources CONFIGURE_DEPENDS */*.cpp)
if(WITH_CUDA)
    list(FILTER stage_sources EXCLUDE REGEX "_none\\.cpp$")
endif()
target_sources(bb_analysis PRIVATE ${stage_sources})
# Without it, the builds under a sanitizer would take minutes for a fit.
set_source_files_properties(ncs/ncs_simd.cpp saxs/summer_simd.cpp PROPERTIES COMPILE_OPTIONS -O3)
# Or for a slice.
set_source_files_properties(nufft/tile_simd.cpp PROPERTIES COMPILE_OPTIONS -O2)
use_gemmi(bb_analysis index/cell_algebra.cpp)
if(WITH_CUDA)
    file(GLOB stage_kernels CONFIGURE_DEPENDS */*.cu)
    target_sources(bb_analysis PRIVATE ${stage_kernels})
endif()

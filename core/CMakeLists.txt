beambroker_library(bb_core
    bitshuffle.cpp bitshuffle_simd.cpp byte_budget.cpp checksum.cpp chunk.cpp copy_simd.cpp ellipsoid.cpp
    expendable_files.cpp fft_backend.cpp file.cpp frame.cpp geometry.cpp grid.cpp host.cpp lattice.cpp log.cpp
    periodic.cpp pixels.cpp problems.cpp range_set.cpp report.cpp results.cpp scan_plan.cpp series.cpp space_group.cpp
    task_thread.cpp text.cpp time.cpp version.cpp)
use_gemmi(bb_core space_group.cpp)
target_link_libraries(bb_core
    PUBLIC fmt::fmt Threads::Threads
    PRIVATE spdlog::spdlog PkgConfig::hwy PkgConfig::lz4 PkgConfig::xxhash PkgConfig::zstd)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS BEAMBROKER_VERSION="${PROJECT_VERSION}")

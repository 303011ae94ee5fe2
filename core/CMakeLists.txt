folder_library(bb_core)
use_gemmi(bb_core attenuation.cpp space_group.cpp)
target_link_libraries(bb_core
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
    PRIVATE spdlog::spdlog PkgConfig::icu ${CCTZ_LIBRARY}
        PkgConfig::hwy PkgConfig::lz4 PkgConfig::xxhash PkgConfig::zstd)
set_source_files_properties(identity.cpp PROPERTIES COMPILE_DEFINITIONS BEAMBROKER_VERSION="${PROJECT_VERSION}")
target_include_directories(bb_core SYSTEM PUBLIC ${CEREAL_INCLUDE})

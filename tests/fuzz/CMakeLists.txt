add_library(fuzz_targets OBJECT adzmq.cpp detectors.cpp files.cpp mtz.cpp settings.cpp streams.cpp targets.cpp)
compile_by_folder(fuzz_targets)
target_link_libraries(fuzz_targets PUBLIC bb_app PkgConfig::cbor PkgConfig::lz4 PkgConfig::tiff ZLIB::ZLIB)
if(NOT BEAMBROKER_FUZZ)
    # Only compiled, so that CI keeps it sound.
    add_library(fuzzer_main OBJECT main.cpp)
    target_link_libraries(fuzzer_main PRIVATE bb_core)
    return()
endif()

add_executable(fuzzer main.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

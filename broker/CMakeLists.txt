file(GLOB broker_sources CONFIGURE_DEPENDS
    *.cpp bench/*.cpp control/*.cpp live/*.cpp series/*.cpp simulator/*.cpp sources/*.cpp stream/*.cpp)
beambroker_library(bb_broker ${broker_sources} cli/findings_text.cpp)
use_gemmi(bb_broker sources/cif_columns.cpp)
target_include_directories(bb_broker SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_broker
    PUBLIC bb_core bb_config bb_gpu bb_analysis bb_writer nlohmann_json::nlohmann_json
    PRIVATE PkgConfig::zmq PkgConfig::cbor PkgConfig::httplib PkgConfig::lz4 PkgConfig::md PkgConfig::tiff
        ZLIB::ZLIB BZip2::BZip2)

# Apart from the program, so that a test can link the same code to a faulty GPU.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/findings_text\\.cpp$")
add_library(bb_cli OBJECT ${cli_sources})
target_include_directories(bb_cli SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_cli PRIVATE bb_broker CLI11::CLI11 PkgConfig::systemd PkgConfig::zmq)

add_executable(beambroker)
target_link_libraries(beambroker PRIVATE bb_cli)
install(TARGETS beambroker)

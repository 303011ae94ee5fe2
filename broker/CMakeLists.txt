file(GLOB broker_sources CONFIGURE_DEPENDS
    *.cpp bench/*.cpp control/*.cpp http/*.cpp live/*.cpp series/*.cpp simulator/*.cpp sources/*.cpp stream/*.cpp)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/src/*)
file(GLOB web_recipe CONFIGURE_DEPENDS web/*.json web/*.mjs)
set(web_assets ${CMAKE_CURRENT_BINARY_DIR}/web_assets.cpp)
add_custom_command(OUTPUT ${web_assets} COMMENT "Building the web page"
    COMMAND ${CMAKE_COMMAND} -DWANTED=${BEAMBROKER_WEB} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/web
        -DWORK=${CMAKE_CURRENT_BINARY_DIR}/web -DOUTPUT=${web_assets} -P ${PROJECT_SOURCE_DIR}/cmake/web_assets.cmake
    DEPENDS ${web_sources} ${web_recipe} ${PROJECT_SOURCE_DIR}/cmake/web_assets.cmake)
beambroker_library(bb_web ${web_assets})

file(READ http/openapi.json OPENAPI_TEXT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/openapi.json)
file(CONFIGURE OUTPUT openapi_text.inc CONTENT "R\"json(@OPENAPI_TEXT@)json\"\n" @ONLY)
set_source_files_properties(http/openapi.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

beambroker_library(bb_broker ${broker_sources} cli/findings_text.cpp)
use_gemmi(bb_broker sources/cif_columns.cpp)
target_include_directories(bb_broker SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_broker
    PUBLIC bb_core bb_config bb_gpu bb_analysis bb_writer nlohmann_json::nlohmann_json
    PRIVATE PkgConfig::zmq PkgConfig::cbor PkgConfig::httplib PkgConfig::lz4 PkgConfig::md PkgConfig::tiff
        ZLIB::ZLIB BZip2::BZip2 ${PNG_LIBRARY} bb_web)

# Apart from the program, so that a test can link the same code to a faulty GPU.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/findings_text\\.cpp$")
add_library(bb_cli OBJECT ${cli_sources})
target_include_directories(bb_cli SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_cli PRIVATE bb_broker CLI11::CLI11 PkgConfig::systemd PkgConfig::zmq)

add_executable(beambroker)
target_link_libraries(beambroker PRIVATE bb_cli)
install(TARGETS beambroker)

add_subdirectory(ranks)

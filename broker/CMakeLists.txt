file(GLOB broker_sources CONFIGURE_DEPENDS
    *.cpp bench/*.cpp control/*.cpp http/*.cpp live/*.cpp series/*.cpp simulator/*.cpp sources/*.cpp stream/*.cpp)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/src/*)
file(GLOB web_recipe CONFIGURE_DEPENDS web/*.json web/*.mjs)
set(web_assets ${CMAKE_CURRENT_BINARY_DIR}/web_assets.cpp)
set(web_stamp ${CMAKE_CURRENT_BINARY_DIR}/web_is_built)
add_custom_command(OUTPUT ${web_stamp} ${web_assets} COMMENT "Building the live page"
    COMMAND ${CMAKE_COMMAND} -DBEAMBROKER_WEB=${BEAMBROKER_WEB} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/web
        -DWORK=${CMAKE_CURRENT_BINARY_DIR}/web -DOUTPUT=${web_assets} -DSTAMP=${web_stamp}
        -DLEFT_OUT=${PROJECT_BINARY_DIR}/left_out_page.txt -P ${PROJECT_SOURCE_DIR}/cmake/web_assets.cmake
    DEPENDS ${web_sources} ${web_recipe} ${PROJECT_SOURCE_DIR}/cmake/web_assets.cmake)
add_library(bb_web STATIC ${web_assets})
target_include_directories(bb_web PRIVATE ${PROJECT_SOURCE_DIR})

file(READ http/openapi.json OPENAPI_TEXT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/openapi.json)
file(CONFIGURE OUTPUT openapi_text.inc CONTENT "R\"json(@OPENAPI_TEXT@)json\"\n" @ONLY)
set_source_files_properties(http/openapi.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

beambroker_library(bb_broker ${broker_sources} cli/findings_text.cpp)
use_gemmi(bb_broker sources/cif_columns.cpp)
target_include_directories(bb_broker SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_broker
    PUBLIC bb_core bb_config bb_gpu bb_analysis bb_writer nlohmann_json::nlohmann_json
    PRIVATE ${ZMQ_LIBRARY} PkgConfig::cbor PkgConfig::httplib PkgConfig::lz4 PkgConfig::md PkgConfig::tiff
        PkgConfig::blosc PkgConfig::turbojpeg ZLIB::ZLIB BZip2::BZip2 ${PNG_LIBRARY} ${PUGIXML_LIBRARY} bb_web)

# Apart from the program, so that a test can link the same code to a faulty GPU.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/(findings_text|service_manager_[a-z]+)\\.cpp$")
add_library(bb_cli OBJECT ${cli_sources})
compile_by_folder(bb_cli)
target_include_directories(bb_cli SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_cli PRIVATE bb_broker bb_service_manager CLI11::CLI11 ${ZMQ_LIBRARY})

if(WITH_SYSTEMD)
    beambroker_library(bb_service_manager cli/service_manager_systemd.cpp)
    target_link_libraries(bb_service_manager PRIVATE PkgConfig::systemd)
else()
    beambroker_library(bb_service_manager cli/service_manager_none.cpp)
    target_link_libraries(bb_service_manager PRIVATE bb_core)
endif()

add_executable(beambroker)
target_link_libraries(beambroker PRIVATE bb_cli)
install(TARGETS beambroker)

add_subdirectory(ranks)

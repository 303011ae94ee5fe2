# The schema is the one list of settings, their defaults and their limits. The program carries a copy.
file(READ settings.schema.json SCHEMA_TEXT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS settings.schema.json)
file(CONFIGURE OUTPUT schema_text.inc CONTENT "R\"json(@SCHEMA_TEXT@)json\"\n" @ONLY)

beambroker_library(bb_config
    analysis_from_json.cpp from_json.cpp imaging_settings.cpp load.cpp named_detectors.cpp overrides.cpp poni.cpp
    region.cpp saxs_settings.cpp schema.cpp)
target_include_directories(bb_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(bb_config SYSTEM PRIVATE ${VALIJSON_INCLUDE})
target_compile_definitions(bb_config PRIVATE VALIJSON_USE_EXCEPTIONS=1)
target_link_libraries(bb_config PUBLIC bb_core PRIVATE nlohmann_json::nlohmann_json)

install(FILES settings.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/beambroker)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/beambroker)

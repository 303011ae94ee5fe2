folder_library(bb_config USES bb_core)
optimise(1 bb_config)
target_include_directories(bb_config SYSTEM PRIVATE ${VALIJSON_INCLUDE})
target_compile_definitions(bb_config PRIVATE VALIJSON_USE_EXCEPTIONS=1)

# A copy of what `check-config --schema` prints, for editors. A test keeps it current.
install(FILES settings.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/beambroker)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/beambroker)

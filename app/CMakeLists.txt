folder_library(bb_simulator FOLDERS simulator USES bb_input ${technique_libraries})
folder_library(bb_bench FOLDERS bench USES bb_simulator bb_server bb_files)
optimise(2 bb_bench)
target_link_libraries(bb_bench PRIVATE PkgConfig::httplib)

folder_library(bb_cli FOLDERS cli USES bb_bench bb_curves
    EXCEPT cli/service_manager_systemd.cpp cli/service_manager_none.cpp)
target_link_libraries(bb_cli PRIVATE CLI11::CLI11)
optimise(1 bb_cli)
if(WITH_SYSTEMD)
    target_sources(bb_cli PRIVATE cli/service_manager_systemd.cpp)
    target_link_libraries(bb_cli PRIVATE PkgConfig::systemd)
else()
    target_sources(bb_cli PRIVATE cli/service_manager_none.cpp)
endif()
# These two go through every pixel of many frames.
set_source_files_properties(cli/calibrate_maps.cpp cli/calibrate_moments.cpp PROPERTIES COMPILE_OPTIONS -O2)

# Apart from the program, so that tests can link the same code to a faulty GPU, or with a further technique.
folder_library(bb_app USES bb_cli EXCEPT main.cpp)
add_executable(beambroker main.cpp)
target_link_libraries(beambroker PRIVATE bb_app)
install(TARGETS beambroker)

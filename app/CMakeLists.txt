folder_library(bb_simulator FOLDERS simulator USES bb_input)
folder_library(bb_bench FOLDERS bench USES bb_simulator bb_server bb_files bb_stages)
optimise(2 bb_bench)
target_link_libraries(bb_bench PRIVATE PkgConfig::httplib)

folder_library(bb_cli FOLDERS cli USES bb_bench bb_cluster)
target_link_libraries(bb_cli PUBLIC CLI11::CLI11)
optimise(1 bb_cli)
target_compile_definitions(bb_cli PRIVATE BEAMBROKER_WITH_SYSTEMD=$<BOOL:${WITH_SYSTEMD}>)
target_link_libraries(bb_cli PRIVATE $<$<BOOL:${WITH_SYSTEMD}>:PkgConfig::systemd>)

# A technique's commands, scene and benchmarks, which may include that technique alone.
file(GLOB tools CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */tools.hpp)
list(TRANSFORM tools REPLACE "/.*" "")
foreach(technique IN LISTS tools)
    folder_library(bb_${technique}_tools FOLDERS ${technique} USES bb_cli bb_curves bb_${technique})
    optimise(1 bb_${technique}_tools)
    list(APPEND technique_libraries bb_${technique}_tools)
endforeach()
# These go through every pixel of many frames.
set_source_files_properties(scmos/calibrate_maps.cpp scmos/calibrate_moments.cpp PROPERTIES COMPILE_OPTIONS -O2)

# Apart from the program, so that tests can link the same code to a faulty GPU, or with a further technique.
folder_library(bb_app USES ${technique_libraries} EXCEPT main.cpp)
add_executable(beambroker main.cpp)
target_link_libraries(beambroker PRIVATE bb_app)
install(TARGETS beambroker)

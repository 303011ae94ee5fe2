folder_library(bb_executor FOLDERS executor USES bb_analysis)
folder_library(bb_sequencer FOLDERS sequencer USES bb_analysis bb_stream)
folder_library(bb_publish FOLDERS publish USES bb_analysis bb_stream)
folder_library(bb_series FOLDERS series USES bb_executor bb_sequencer bb_publish bb_writer)
folder_library(bb_daemon FOLDERS daemon USES bb_series)

folder_library(bb_cluster FOLDERS cluster USES bb_daemon EXCEPT cluster/mpi_module.cpp)
target_include_directories(bb_cluster SYSTEM PRIVATE ${CEREAL_INCLUDE})
target_link_libraries(bb_cluster PRIVATE ${CMAKE_DL_LIBS})
add_subdirectory(cluster)

folder_library(bb_control FOLDERS control USES bb_daemon)

folder_library(bb_http FOLDERS http USES bb_control)
target_link_libraries(bb_http PRIVATE bb_web PkgConfig::httplib PkgConfig::tiff ${PNG_LIBRARY} ZLIB::ZLIB)
file(READ http/openapi.json OPENAPI_TEXT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS http/openapi.json)
file(CONFIGURE OUTPUT openapi_text.inc CONTENT "R\"json(@OPENAPI_TEXT@)json\"\n" @ONLY)
target_include_directories(bb_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

folder_library(bb_server USES bb_http)
optimise(2 bb_executor bb_sequencer bb_publish bb_series bb_cluster)
optimise(1 bb_daemon bb_control bb_http bb_server)
set_source_files_properties(http/picture.cpp PROPERTIES COMPILE_OPTIONS -O3)

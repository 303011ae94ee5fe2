folder_library(bb_input USES bb_config)
target_link_libraries(bb_input PRIVATE ZLIB::ZLIB BZip2::BZip2 PkgConfig::crypto)

folder_library(bb_stream FOLDERS stream USES bb_input)
optimise(2 bb_stream)
set_source_files_properties(stream/sls_pedestal.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(bb_stream SYSTEM PUBLIC ${CPPZMQ_INCLUDE})
target_link_libraries(bb_stream
    PUBLIC ${ZMQ_LIBRARY}
    PRIVATE PkgConfig::cbor PkgConfig::httplib PkgConfig::lz4 PkgConfig::blosc PkgConfig::turbojpeg ZLIB::ZLIB)

folder_library(bb_files FOLDERS files USES bb_input bb_hdf5)
use_gemmi(bb_files files/cif_columns.cpp files/mtz_columns.cpp)
target_link_libraries(bb_files PRIVATE PkgConfig::hwy PkgConfig::tiff ${PNG_LIBRARY} ZLIB::ZLIB)

folder_library(bb_curves FOLDERS curves USES bb_hdf5)
optimise(1 bb_curves)
target_link_libraries(bb_curves PRIVATE ${PUGIXML_LIBRARY})

folder_library(bb_writer FOLDERS . export USES bb_config bb_hdf5)
optimise(2 bb_writer)
use_gemmi(bb_writer export/mtz_format.cpp)
target_link_libraries(bb_writer PRIVATE PkgConfig::cbor PkgConfig::tiff ${PNG_LIBRARY} ZLIB::ZLIB)

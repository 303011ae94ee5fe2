beambroker_library(bb_writer
    aside_file.cpp assemble.cpp chunk_index.cpp claim.cpp crystal_files.cpp crystfel_geometry.cpp crystfel_stream.cpp
    curve_export.cpp data_file.cpp disk_watch.cpp flush_ledger.cpp frame_reader.cpp frame_store.cpp hdf5.cpp
    hdf5_filters.cpp heartbeat.cpp joined_file.cpp journal.cpp master.cpp master_frames.cpp master_instrument.cpp
    master_mask.cpp master_tomography.cpp mtz_export.cpp mtz_format.cpp part_files.cpp recover.cpp reflection_table.cpp
    results_file.cpp series_name.cpp series_paths.cpp series_record.cpp series_results.cpp series_writer.cpp
    storage_alarms.cpp sweep_results.cpp writer.cpp)
use_gemmi(bb_writer mtz_format.cpp)
target_link_libraries(bb_writer PUBLIC bb_core bb_config HDF5::HDF5 PRIVATE nlohmann_json::nlohmann_json PkgConfig::cbor
    ZLIB::ZLIB)

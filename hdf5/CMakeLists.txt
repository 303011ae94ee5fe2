folder_library(bb_hdf5 USES bb_core)
target_link_libraries(bb_hdf5 PUBLIC HDF5::HDF5)

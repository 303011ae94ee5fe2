#pragma once

#include <optional>

#include <hdf5.h>

#include "core/chunk.hpp"

/// The HDF5 filters whose chunks have the framing of detector streams: bitshuffle (32008) and LZ4 (32004).
namespace beambroker::h5 {

/// Gives HDF5 the program's own codecs for them, so that no plugin need be installed, and none that is installed
/// changes what is written.
void register_filters();

/// Declares, in a dataset's creation properties, that its chunks have this encoding.
void set_encoding(hid_t properties, Encoding encoding, size_t element_bytes);

/// The encoding of a dataset's chunks, if it is one of ours.
std::optional<Encoding> encoding_of(hid_t properties);

}  // namespace beambroker::h5

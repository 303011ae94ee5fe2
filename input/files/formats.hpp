#pragma once

#include <memory>
#include <vector>

#include "input/files/hdf5_images.hpp"
#include "input/frame_source.hpp"

/// The formats from which a series is read. Floats and 64-bit integers become pixels of `convert_to`.
namespace beambroker {

bool is_cbf(ByteSpan file);
/// A miniCBF file, plain or packed, as a series of one frame.
std::unique_ptr<FrameSource> open_cbf(const Path& path);
/// The goniometer that `open_cbf` would give, mostly from the file's first bytes alone.
std::vector<GoniometerAxis> read_cbf_goniometer(const Path& path);

/// A TIFF file, as a series with a frame for each page.
std::unique_ptr<FrameSource> open_tiff(const Path& path, PixelType convert_to);

/// An EDF file, plain or packed, as a series with a frame for each image.
std::unique_ptr<FrameSource> open_edf(const Path& path, PixelType convert_to);
/// How many images it has. One that is cut off counts, and cannot be read.
uint64_t count_edf_images(const Path& path);

/// One dataset of an HDF5 file, as a series of which nothing else is known. If `location` names no dataset, it is
/// looked for.
std::unique_ptr<FrameSource> open_plain_hdf5(const Location& location, PixelType convert_to);

}  // namespace beambroker

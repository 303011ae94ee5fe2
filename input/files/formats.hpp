#pragma once

#include <memory>
#include <vector>

#include "input/files/hdf5_images.hpp"
#include "input/frame_source.hpp"

/// The formats from which a series or a map of pixels is read. Floats and 64-bit integers become pixels of
/// `convert_to`.
namespace beambroker {

bool is_cbf(ByteSpan file);
/// A miniCBF file, plain or packed, as a series of one frame.
std::unique_ptr<FrameSource> open_cbf(const Path& path);
/// The goniometer that `open_cbf` would give, mostly from the file's first bytes alone.
std::vector<GoniometerAxis> read_cbf_goniometer(const Path& path);

/// A TIFF file, as a series with a frame for each page.
std::unique_ptr<FrameSource> open_tiff(const Path& path, PixelType convert_to);

bool is_edf(ByteSpan file);
/// The one image in a file of the ESRF Data Format.
NumberArray read_edf(ByteSpan file);
/// An EDF file, plain or packed, as a series with a frame for each image.
std::unique_ptr<FrameSource> open_edf(const Path& path, PixelType convert_to);
/// How many images it has. One that is cut off counts, and cannot be read.
uint64_t count_edf_images(const Path& path);

/// One dataset of an HDF5 file, as a series of which nothing else is known. If `location` names no dataset, it is
/// looked for.
std::unique_ptr<FrameSource> open_plain_hdf5(const Location& location, PixelType convert_to);

// These hold only a mask or another map of pixels, and never a series.

bool is_npy(ByteSpan file);
/// The image in a NumPy file of version 1, 2 or 3.
NumberArray read_npy(ByteSpan file);

bool is_png(ByteSpan file);
/// Greys as they are stored, with no gamma applied, and colours as their brightness. Throws if its colours or its
/// transparency leave open which pixels are 0.
NumberArray read_png(ByteSpan file);

bool is_fit2d_mask(ByteSpan file);
/// 1 for each masked pixel of a Fit2D `.msk` file, with its rows in the order stored.
NumberArray read_fit2d_mask(ByteSpan file);

}  // namespace beambroker

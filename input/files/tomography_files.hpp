#pragma once

#include <memory>

#include "core/scan_plan.hpp"
#include "input/files/nexus_header.hpp"
#include "input/frame_source.hpp"

namespace beambroker {

/// A role for each of the `frames` announced, from a list of image keys. The file has `rows` of those frames.
std::vector<FrameRole> read_roles(const h5::Reader& file, const std::string& path, uint64_t frames, uint64_t rows,
                                  std::vector<std::string>& warnings);
/// A list of angles. If it names no unit, those of the projections tell which it is; without `roles`, all are.
std::vector<double> read_angles_deg(const h5::Reader& file, const std::string& path,
                                    const std::vector<FrameRole>& roles, std::vector<std::string>& warnings);

/// Gives the scan plan to a header that has its frame count, of which the file has `rows`. What cannot be read costs a
/// warning. The caller holds the h5::Lock.
void read_nxtomo_plan(const h5::Reader& file, const NexusGroups& groups, uint64_t rows, SeriesHeader& header);

/// Whether an HDF5 file has /exchange/data, with angles, flats or darks beside it.
bool is_data_exchange(const Path& path);

/// Its darks, flats and projections, in that order. Floats and 64-bit integers become pixels of `convert_to`, and so do
/// all three if their types differ.
std::unique_ptr<FrameSource> open_data_exchange(const Path& path, PixelType convert_to);

}  // namespace beambroker

#pragma once

#include "core/report.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/assemble.hpp"

/// The parts from which `write_master` builds a master.
namespace beambroker {

/// /entry/frames: what each frame's message said beside its pixels, copied from the journals a file at a time. It takes
/// HDF5's lock itself.
void write_frame_fields(const h5::Node& file, const SeriesRecord& record, const SeriesPaths& paths,
                        const StoredSeries& stored);

/// The parts of an NXmx entry that describe the experiment: source, instrument (beam and detector) and sample.
/// If there are rows, the first channel's mask is declared, and `write_with_mask` has to supply its values.
void write_experiment(const h5::Node& entry, const SeriesHeader& header, const StoredSeries& stored);

constexpr const char* detector_path = "/entry/instrument/detector";

/// The detector's chain is one translation, to the corner of its geometry, and each panel is a module that starts
/// there. What NXmx has no place for goes into the detector's `specific` group.
void write_geometry(const h5::Node& detector, const h5::Node& specific, const SeriesHeader& header);
void describe_axis(const h5::Node& axis, const char* kind, const char* unit, Vec3 direction,
                   const std::string& depends_on);

/// Creates `pixel_mask` without its values. The XDS plugins need the first channel's mask unchunked, and so
/// uncompressed, even where it masks nothing. That is 72 MB for a large detector, so it does not pass through HDF5 and
/// its lock: the values follow HDF5's image of the master, and stretches of zeros are left as holes in the file.
void declare_mask(const h5::Node& detector, const SeriesHeader& header);

/// Fills an empty file with the image of a master that has declared its mask, and with the mask's values.
void write_with_mask(const File& file, Bytes image, const SeriesHeader& header);

/// Completes the sample with its axes. It takes HDF5's lock itself.
void write_goniometer(const h5::Node& file, const SeriesHeader& header, uint64_t rows);

/// Whether the series' master follows NXtomo. An angle in a detector's user data is not enough, since that may be a
/// crystal's.
bool is_tomography(const SeriesHeader& header, const StoredSeries& stored);

/// Adds what NXtomo asks for to a master that has its frames, its instrument and its sample. It takes HDF5's lock
/// itself.
void write_tomography(const h5::Node& file, const SeriesRecord& record, const SeriesPaths& paths,
                      const StoredSeries& stored, const SeriesReport& report);

// For a series whose pixels stay in other files.
/// Makes the first `rows` of one channel the sources of a virtual dataset.
void map_linked_frames(const h5::Id& properties, const SeriesHeader& header, const SeriesPaths& paths, uint64_t rows,
                       size_t channel);
void link_data_files(const h5::Node& data, const FrameLinks& links, const SeriesPaths& paths);

}  // namespace beambroker

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace beambroker::tomography {

/// Line integrals of the attenuation through one slice. All are finite.
struct Sinogram {
    uint32_t width = 0;
    std::vector<double> angles_rad;
    std::vector<float> values;     ///< [angle, column]
    size_t stray_projections = 0;  ///< left out, since they show no light or no sample
    size_t stray_references = 0;   ///< darks and flats that were left out, since they are unlike the others

    size_t size() const { return angles_rad.size(); }
    std::span<const float> projection(size_t index) const { return std::span{values}.subspan(index * width, width); }
    std::span<float> projection(size_t index) { return std::span{values}.subspan(index * width, width); }
};

double sum_of(std::span<const float> values);

/// Each column's means over short stretches of a scan. Stripes and the air's level are found in these, which spares
/// further passes over the whole sinogram.
class BlockMeans {
public:
    static constexpr size_t blocks = 240;

    void measure(const Sinogram& sinogram);

    size_t width() const { return width_; }
    size_t projections() const { return projections_; }
    /// Over the projections from `part * projections() / parts` on, of which there is at least one. `parts` divides
    /// `blocks`.
    std::vector<float> of_part(size_t part, size_t parts) const;

    /// Visits those that have a projection.
    template <class Visit>
    void for_each_block(const Visit& visit) const {
        for (size_t block = 0; block < blocks; ++block) {
            if (start_of(block) < start_of(block + 1)) visit(std::span{means_}.subspan(block * width_, width_));
        }
    }

private:
    size_t start_of(size_t block) const { return block * projections_ / blocks; }

    size_t width_ = 0;
    size_t projections_ = 0;
    std::vector<float> means_;  // [block, column]
};

/// `rest`, which may be the sinogram's own values, gets them less one for each column and one for each projection,
/// times the factor. Either list may be empty.
void take_away(const Sinogram& sinogram, std::span<const float> of_columns, std::span<const float> of_projections,
               float factor, std::span<float> rest);

/// Leaves out projections that have far more attenuation than their neighbours in time, or next to none.
void drop_strays(Sinogram& sinogram);

/// If there are far more projections than the width can resolve, averages those at nearly one angle. That bounds the
/// memory and the time of a slice, however many turns there were.
void merge_close_angles(Sinogram& sinogram);

}  // namespace beambroker::tomography

#pragma once

#include "analysis/tomography/phase.hpp"
#include "core/scan_plan.hpp"

namespace beambroker::tomography {

/// A scan in files, of which any thread may read any part.
struct StoredScan {
    /// Some rows of some frames, which are counted by their places in `points`.
    struct Block {
        size_t first_frame, frames;
        uint32_t first_row, rows;
    };

    uint32_t width = 0;
    uint32_t height = 0;
    PixelType type = PixelType::uint16;
    PixelLimits limits;
    SharedArray<uint32_t> mask;  ///< or null
    Geometry geometry;
    std::vector<ScanPoint> points;  ///< darks, flats, and projections that have an angle
    size_t frames_at_once = 1;      ///< in a block that is quick to read
    bool reads_rows_alone = false;  ///< otherwise a few rows take as long as all
    bool is_read_in_order = false;  ///< by one thread, since frames that are far apart would cost much more
    /// Fills in [frame, row, column]. Throws if it cannot.
    std::function<void(const Block&, uint8_t* pixels)> read;

    size_t row_bytes() const { return width * bytes_per_pixel(type); }
    /// With NaN for what is invalid.
    void to_floats(const uint8_t* pixels, uint32_t row, std::span<float> values) const;
};

/// Some rows of every frame of a scan, in memory that is used again for the next.
class Slab {
public:
    /// Gets the frames that could not be read, and why.
    using Lose = std::function<void(const StoredScan::Block&, const std::string&)>;

    Slab(const StoredScan& scan, const Settings& settings, const std::optional<Paganin>& paganin, uint32_t most_rows);
    static size_t bytes_per_row(const StoredScan& scan, bool retrieves);

    /// For phase retrieval, this reads the darks and flats.
    void begin(uint32_t first_row, uint32_t rows, const Lose& lose);
    /// Threads may load different frames at once. `first` is a multiple of the scan's `frames_at_once`.
    void load(size_t first, size_t end, PhaseRetriever& retriever, const Lose& lose);
    /// Once all are loaded.
    void fill(uint32_t row, Sinogram& sinogram) const;

private:
    /// As floats. Empty if it cannot be read.
    std::vector<float> read_band(size_t frame, const Lose& lose) const;
    uint8_t* place_of(size_t frame, uint32_t row) const {
        return &pixels_[(frame * rows_ + row - first_row_) * row_bytes_];
    }

    const StoredScan& scan_;
    const Settings& settings_;
    const std::optional<Paganin>& paganin_;
    size_t row_bytes_;
    std::unique_ptr<uint8_t[]> pixels_;  // NOLINT(modernize-avoid-c-arrays): a vector would first fill its gigabytes
    std::vector<uint8_t> has_frame_;
    uint32_t first_row_ = 0, rows_ = 0;
    uint32_t first_of_band_ = 0, band_rows_ = 0;  // what phase retrieval needs for them
    std::vector<Normaliser> normalisers_;
};

}  // namespace beambroker::tomography

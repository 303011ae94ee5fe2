#pragma once

#include <vector>

#include "analysis/azint/sums.hpp"
#include "analysis/settings.hpp"
#include "analysis/stage.hpp"
#include "core/lazy.hpp"

namespace beambroker::azint {

struct DeviceMap;

class PixelLists;
class SplitTiles;

/// Which cell each pixel's centre lies in, and what the pixel weighs.
class BinMap {
public:
    static constexpr size_t bytes_per_pixel = sizeof(uint16_t) + sizeof(uint32_t);

    struct Key {
        uint32_t width;
        uint32_t height;
        Geometry geometry;
        SharedArray<uint32_t> mask;
        BinSettings settings;
        RadialRange range;

        /// From the lower edge of the first.
        double place_in_bins(const Ray& ray) const;

        bool operator==(const Key&) const = default;
    };

    /// Throws Withheld.
    static Key key_for(const StageInputs& inputs);

    explicit BinMap(Key key) : key_{std::move(key)} {}

    const Key& key() const { return key_; }
    uint32_t bins() const { return key_.settings.bins; }
    uint32_t sectors() const { return key_.settings.sectors; }
    uint32_t cells() const { return bins() * sectors(); }

    // Of the bins' and the sectors' middles.
    std::vector<double> middles() const;  ///< in the settings' unit
    std::vector<double> q_inv_A() const;
    std::vector<double> azimuth_deg() const;

    TableView on_host() const;
    const DeviceMap& on_device(const gpu::Stream& stream) const;
    // For the profile of the bins, or of the cells. Their tables are built when they are first needed.
    const SplitTiles& split_tiles(bool by_sector) const;
    const PixelLists& pixel_lists(bool by_sector, bool split) const;

private:
    struct Tables {
        std::vector<uint16_t> cell;
        std::vector<uint32_t> weight;
        std::vector<uint64_t> totals;
        double weight_unit = 0;
    };

    bool usable(size_t pixel, float highest_flat) const;
    uint16_t cell_of(const Ray& ray) const;
    TableView view_of(const Tables& tables) const;
    Tables build() const;

    Key key_;
    Lazy<Tables> tables_;
    gpu::PerDevice<DeviceMap> device_;
    std::array<Lazy<std::shared_ptr<const SplitTiles>>, 2> split_tiles_;
    std::array<Lazy<std::shared_ptr<const PixelLists>>, 4> pixel_lists_;
};

}  // namespace beambroker::azint

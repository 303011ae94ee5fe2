#pragma once

#include <vector>

#include "analysis/settings.hpp"
#include "analysis/stage.hpp"
#include "core/lazy.hpp"

namespace beambroker {

/// The unmasked pixels of all regions, as runs, in batches of about equal work. Only these pixels are ever read.
class RoiRuns {
public:
    struct Key {
        uint32_t width;
        uint32_t height;
        Geometry geometry;
        SharedArray<uint32_t> mask;
        std::vector<Region> regions;
        bool whole_frame = false;  ///< in their place

        bool operator==(const Key&) const = default;
    };

    struct Batch {
        uint32_t region;
        uint32_t first_run;
        uint32_t end_run;
    };

    struct Lists {
        std::vector<Run> runs;
        std::vector<Batch> batches;
    };
    struct DeviceLists;

    explicit RoiRuns(Key key) : key_{std::move(key)} {}

    const Key& key() const { return key_; }
    const Lists& on_host() const;
    const DeviceLists& on_device(const gpu::Stream& stream) const;

private:
    void add_unmasked(const Run& run, std::vector<Run>& runs) const;

    Key key_;
    Lazy<Lists> lists_;
    gpu::PerDevice<DeviceLists> device_;
};

}  // namespace beambroker

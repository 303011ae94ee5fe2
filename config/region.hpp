#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "config/group.hpp"
#include "core/geometry.hpp"

namespace beambroker {

/// Neighbouring pixels of one row.
struct Run {
    uint32_t y;
    uint32_t x;
    uint32_t length;

    bool operator==(const Run&) const = default;
};

/// The pixels whose centres lie in all the shapes and ranges that are set.
struct Region {
    std::optional<std::array<double, 4>> box_px;
    std::optional<std::array<double, 3>> circle_px;
    std::optional<std::vector<std::array<double, 2>>> polygon_px;
    std::optional<std::array<double, 2>> q_inv_A;
    std::optional<std::array<double, 2>> azimuth_deg;

    bool needs_geometry() const { return q_inv_A || azimuth_deg; }
    /// Throws if it can hold no pixel on any detector.
    void check() const;
    /// In image order.
    std::vector<Run> runs(uint32_t width, uint32_t height, const Geometry& geometry = {}) const;

    bool operator==(const Region&) const = default;
};

/// Declares and reads a setting of named regions. Only with `by_angles` may they have ranges of q and azimuth.
std::map<std::string, Region> read_regions(const SettingsGroup& group, bool by_angles, const char* key,
                                           const char* description);

/// The runs of each. Angles are worked out once for them all.
std::vector<std::vector<Run>> runs_of(const std::vector<Region>& regions, uint32_t width, uint32_t height,
                                      const Geometry& geometry);

}  // namespace beambroker

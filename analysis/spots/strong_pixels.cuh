#pragma once

#include "analysis/spots/spots.hpp"
#include "gpu/stream.hpp"

namespace beambroker {

struct SpotCounts {
    uint32_t strong_pixels;  ///< all that were found, which may be more than the list holds
    uint32_t spots;
};

/// The strong pixels of a frame, in device memory and in no order: a threshold kernel fills the list, and the
/// labelling kernels read it.
struct StrongPixels {
    uint32_t capacity;
    uint32_t width;
    const uint32_t* limits;  ///< the bits of a ResolutionMask, or null
    SpotCounts* counts;
    SpotSums* sums;
    uint32_t* parent;
    /// Per pixel, its place in the list. It is never cleared: an entry counts only if that place names the pixel.
    uint32_t* place;
    PanelMap panels;

    template <class Bits>
    __device__ void add(const Image& image, uint32_t x, uint32_t y) const {
        if (!ResolutionMask::admits(limits, y * width + x)) return;
        const uint32_t slot = atomicAdd(&counts->strong_pixels, 1);
        if (slot >= capacity) return;
        sums[slot] = SpotSums::of_pixel<Bits>(image, panels, x, y);
        parent[slot] = slot;
        place[y * width + x] = slot;
    }
};

/// Queues the dispersion threshold.
void find_by_dispersion(const gpu::Stream& stream, const SpotSettings& settings, const Image& image,
                        const StrongPixels& strong);

/// Queues it for the pixels at the panels' borders, which the other leaves out.
void find_at_borders(const gpu::Stream& stream, const SpotSettings& settings, const Image& image,
                     const PanelBorders::View& borders, StrongPixels strong);

/// Queues the adaptive threshold.
void find_above_rings(const gpu::Stream& stream, const Image& image, const RingThresholds& thresholds,
                      const StrongPixels& strong);

/// Queues the labelling, which writes the spots within the size limits to `spots` and counts them.
void label_spots(const gpu::Stream& stream, const SpotSettings& settings, const StrongPixels& strong, SpotSums* spots);

}  // namespace beambroker

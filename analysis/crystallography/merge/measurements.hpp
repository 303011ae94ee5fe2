#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/crystal.hpp"

/// Puts the observations of equivalent reflections on one scale, and averages them.
namespace beambroker::merging {

using Indices = std::array<int, 3>;
using ShortIndices = std::array<int16_t, 3>;

constexpr int greatest_index = 4000;
/// An observation's label counts from 1, and 0 is none.
constexpr size_t most_labels = 16;

/// One observation, corrected for all that is known without its equivalents.
struct Measurement {
    ShortIndices indices;
    uint8_t label;
    float intensity;
    float sigma;
    float per_photon;  ///< how much one photon adds to the intensity; 0 if that is not known
    /// In a sweep, the degrees turned since its start. On a still, the squared distance from the Ewald sphere, in the
    /// reflection's standard deviations.
    float place;
};
static_assert(sizeof(Measurement) == 24, "the manual states it");

/// A crystal: one sweep, or one lattice on a still.
struct Source {
    struct Key {
        uint32_t series = 0;
        uint32_t frame = 0;  ///< its first
        int32_t lattice = 0;

        auto operator<=>(const Key&) const = default;
    };
    /// What it takes to work out a still's partialities again.
    struct Exposure {
        Lattice lattice;
        Mosaic mosaic;
    };

    Key key;
    UnitCell cell;
    char centering = 'P';
    double wavelength_A = 0;  ///< or 0
    double step_deg = 0;      ///< for each frame; 0 for a still
    std::optional<Exposure> exposure;

    bool is_still() const { return step_deg == 0; }
};

/// Some or all of a crystal's observations. Of several pieces, the last has the best cell.
struct Piece {
    Source source;
    std::vector<Measurement> measurements;
};

using PiecePtr = std::shared_ptr<const Piece>;

/// Nothing unless all of it is finite and in range.
std::optional<Measurement> measurement_of(const Indices& indices, double intensity, double variance, double place);

/// What the division by a sweep's partiality adds to the variance of the quotient, `intensity`.
double variance_of_partial(double intensity, double partiality);

}  // namespace beambroker::merging

#pragma once

#include "analysis/stage.hpp"
#include "core/crystal.hpp"
#include "core/series.hpp"

namespace beambroker {

/// The one lattice of a rotation series.
struct SweepModel {
    Scan scan;
    Crystal crystal;    ///< with the scan's axis at 0
    Geometry geometry;  ///< refined
    Vec3 slip_rad;      ///< how the crystal turns on its mount in one frame, with the scan's axis at 0
};

/// For the frames of a rotation series, once it is indexed.
struct SweepInput final : StageInput {
    explicit SweepInput(SweepModel given) : value{std::move(given)} {}

    Bytes encode() const override;
    static StageInputPtr decode(ByteSpan bytes);

    const SweepModel value;
};

struct SweepReport {
    std::optional<SweepModel> model;
    UnitCell reduced_cell;
    std::string absent;  ///< why there is no model
};

}  // namespace beambroker

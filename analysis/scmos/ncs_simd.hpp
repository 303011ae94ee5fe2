#pragma once

#include <hwy/aligned_allocator.h>

#include "analysis/scmos/problem.hpp"

namespace beambroker::ncs {

/// One worker's square arrays. Their sides are padded with zeros, to whole vectors of any instruction set.
struct Workspace {
    enum Square {
        hartley,
        penalty,
        mirrored_penalty,
        spectrum,
        halfway,
        signal,
        gamma,
        estimate,
        pull,
        direction,
        last_gradient,
        scale,
        work,
        squares
    };

    explicit Workspace(const Model& model);

    float* at(Square square) const { return memory.get() + square * pitch * pitch; }

    Problem problem;
    size_t side;
    size_t pitch;
    hwy::AlignedFreeUniquePtr<float[]> memory;  // NOLINT(*-avoid-c-arrays)
};

/// The arrays are those of `Corrector::correct`, in host memory.
void correct_tiles(const Workspace& space, const Tiling& tiling, const PixelTables& tables, const float* adu,
                   float* electrons, TileReport* reports);

/// From `signal`, `gamma` and `estimate`, puts the likelihood's gradient in `work` and the noise term's in `pull`.
void find_gradients(const Workspace& space);

}  // namespace beambroker::ncs

#include <algorithm>
#include <numbers>

#include "core/simd.hpp"
// After it, as this includes a header of Highway.
#include "analysis/scmos/ncs_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "analysis/scmos/ncs_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace beambroker::ncs::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#include "analysis/scmos/solver.hpp"

/// A lane owns a column of the tile.
class VectorTile {
public:
    using Tag = hn::ScalableTag<float>;
    using Value = hn::Vec<Tag>;
    static constexpr size_t lanes = hn::MaxLanes(Tag{});

    explicit VectorTile(const Workspace& space) : space_{space} {}

    static HWY_INLINE Value of(float number) { return hn::Set(Tag{}, number); }
    static HWY_INLINE Value fma(Value x, Value y, Value more) { return hn::MulAdd(x, y, more); }
    static HWY_INLINE Value min(Value x, Value y) { return hn::Min(x, y); }
    static HWY_INLINE Value max(Value x, Value y) { return hn::Max(x, y); }
    static HWY_INLINE Value inverse(Value x) { return of(1) / x; }
    static HWY_INLINE Value if_below(Value x, Value limit, Value yes, Value no) {
        return hn::IfThenElse(hn::Lt(x, limit), yes, no);
    }
    static HWY_INLINE float sum(Value x) { return hn::GetLane(hn::SumOfLanes(Tag{}, x)); }
    static HWY_INLINE float greatest(Value x) { return hn::GetLane(hn::MaxOfLanes(Tag{}, x)); }
    static HWY_INLINE bool any(bool condition) { return condition; }

    int size() const { return size_; }

    /// Through the Hartley transform along each axis, which is real and its own inverse. At the usual sizes, a product
    /// of matrices is as quick as a fast transform, and it takes any size.
    template <class Gain>
    void filter(const Value* from, Value* to, Gain gain) const {
        Value* const spectrum = vectors(Workspace::spectrum);
        const Value* const penalty = vectors(Workspace::penalty);
        const Value norm = of(1 / space_.problem.pixels);
        transform(from, spectrum);
        if (space_.problem.mirrored) {
            for (int i = 0; i < size_; ++i) spectrum[i] = spectrum[i] * gain(penalty[i]) * norm;
        } else {
            // The part of the gain that is odd along each axis couples opposite frequencies.
            const Value* const opposite = reverse_spectrum();
            const Value* const mirrored = vectors(Workspace::mirrored_penalty);
            for (int i = 0; i < size_; ++i) {
                const Value sum = gain(penalty[i]) * (spectrum[i] - opposite[i]);
                spectrum[i] = fma(gain(mirrored[i]), spectrum[i] + opposite[i], sum) * of(0.5F) * norm;
            }
        }
        transform(spectrum, to);
    }

private:
    Value* vectors(Workspace::Square square) const { return reinterpret_cast<Value*>(space_.at(square)); }

    void transform(const Value* from, Value* to) const {
        multiply(space_.at(Workspace::hartley), from, vectors(Workspace::halfway));
        multiply(space_.at(Workspace::halfway), vectors(Workspace::hartley), to);
    }

    /// Eight rows at a time, so that no sum waits for the one before.
    void multiply(const float* left, const Value* right, Value* product) const {
        constexpr size_t rows = 8;
        const size_t side = space_.side;
        const size_t pitch = space_.pitch;
        const size_t across = pitch / lanes;
        for (size_t top = 0; top < side; top += rows) {
            for (size_t column = 0; column < across; ++column) {
                Value sums[rows];  // NOLINT(*-avoid-c-arrays)
                for (Value& sum : sums) sum = of(0);
                for (size_t k = 0; k < side; ++k) {
                    const Value factor = right[k * across + column];
                    for (size_t y = 0; y < rows; ++y) sums[y] = fma(of(left[(top + y) * pitch + k]), factor, sums[y]);
                }
                for (size_t y = 0; y < rows; ++y) product[(top + y) * across + column] = sums[y];
            }
        }
    }

    const Value* reverse_spectrum() const {
        const size_t side = space_.side;
        for (size_t y = 0; y < side; ++y) {
            const float* from = space_.at(Workspace::spectrum) + (side - y) % side * space_.pitch;
            float* to = space_.at(Workspace::halfway) + y * space_.pitch;
            to[0] = from[0];
            for (size_t x = 1; x < side; ++x) to[x] = from[side - x];
        }
        return vectors(Workspace::halfway);
    }

    const Workspace& space_;
    int size_ = static_cast<int>(space_.side * space_.pitch / lanes);

public:
    Value* const signal = vectors(Workspace::signal);
    Value* const gamma = vectors(Workspace::gamma);
    Value* const estimate = vectors(Workspace::estimate);
    Value* const pull = vectors(Workspace::pull);
    Value* const direction = vectors(Workspace::direction);
    Value* const last_gradient = vectors(Workspace::last_gradient);
    Value* const scale = vectors(Workspace::scale);
    Value* const work = vectors(Workspace::work);
};

/// Fills `signal` and `gamma`.
void load(const Workspace& space, const PixelTables& tables, const float* adu, Extent rows, Extent columns) {
    constexpr size_t lanes = VectorTile::lanes;
    const VectorTile::Tag tag;
    const bool inside = columns.first > 0 && columns.first - 1 + space.pitch <= columns.length;
    for (uint32_t y = 0; y < space.side; ++y) {
        const size_t row = size_t{rows.source(y)} * columns.length;
        for (uint32_t x = 0; x < space.pitch; x += lanes) {
            const float* const arrays[] = {adu, tables.offset.data(), tables.electrons_per_adu.data(),
                                           tables.gamma.data()};
            VectorTile::Value values[4];  // NOLINT(*-avoid-c-arrays)
            for (size_t which = 0; which < 4; ++which) {
                const float* from = arrays[which] + row;
                if (inside) {
                    // Too many rows are read side by side for the processor to follow them.
                    prefetch_ahead(from + columns.first + x, 256);
                    values[which] = hn::LoadU(tag, from + columns.first - 1 + x);
                } else {
                    float gathered[lanes];  // NOLINT(*-avoid-c-arrays)
                    for (uint32_t lane = 0; lane < lanes; ++lane) gathered[lane] = from[columns.source(x + lane)];
                    values[which] = hn::LoadU(tag, gathered);
                }
            }
            const auto in_tile = hn::FirstN(tag, space.side - std::min<size_t>(x, space.side));
            const auto signal = Solver<VectorTile>::signal_of(values[0], values[1], values[2]);
            const size_t place = y * space.pitch + x;
            hn::Store(hn::IfThenElse(in_tile, signal, hn::Set(tag, -1)), tag, space.at(Workspace::signal) + place);
            hn::Store(hn::IfThenElseZero(in_tile, values[3]), tag, space.at(Workspace::gamma) + place);
        }
    }
}

void correct_in_lanes(const Workspace& space, const Tiling& tiling, const PixelTables& tables, const float* adu,
                      float* electrons, TileReport* reports) {
    VectorTile tile{space};
    for (uint32_t row = 0; row < tiling.rows(); ++row) {
        const Extent rows = tiling.row(row);
        for (uint32_t column = 0; column < tiling.columns(); ++column) {
            const Extent columns = tiling.column(column);
            load(space, tables, adu, rows, columns);
            const TileReport report = Solver<VectorTile>{tile, space.problem}.solve();
            if (reports != nullptr) *reports++ = report;
            for (size_t y = 0; y < rows.kept; ++y) {
                float* const to = electrons + (rows.first + y) * tiling.width + columns.first;
                prefetch_ahead(to, 256);
                std::copy_n(space.at(Workspace::estimate) + (y + 1) * space.pitch + 1, columns.kept, to);
            }
        }
    }
}

void gradients_in_lanes(const Workspace& space) {
    const VectorTile tile{space};
    tile.filter(tile.estimate, tile.pull, Penalise<VectorTile>{2});
    for (int i = 0; i < tile.size(); ++i) {
        tile.work[i] = Likelihood<VectorTile>{tile.signal[i], tile.gamma[i], tile.estimate[i]}.slope;
    }
}

}  // namespace
}  // namespace beambroker::ncs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beambroker::ncs {

HWY_EXPORT(correct_in_lanes);
HWY_EXPORT(gradients_in_lanes);

Workspace::Workspace(const Model& model)
    : problem{model},
      side{model.options().tile_px},
      pitch{(side + spare_lanes - 1) / spare_lanes * spare_lanes},
      memory{hwy::AllocateAligned<float>(squares * pitch * pitch)} {
    if (!memory) throw std::bad_alloc{};
    std::fill_n(memory.get(), squares * pitch * pitch, 0.0F);
    const auto length = static_cast<double>(side);
    for (size_t y = 0; y < side; ++y) {
        for (size_t x = 0; x < side; ++x) {
            const double angle = 2 * std::numbers::pi * static_cast<double>(x * y % side) / length;
            at(hartley)[y * pitch + x] = static_cast<float>(std::cos(angle) + std::sin(angle));
            at(penalty)[y * pitch + x] = model.penalty()[y * side + x];
            at(mirrored_penalty)[y * pitch + x] = model.penalty()[(side - y) % side * side + x];
        }
    }
}

void correct_tiles(const Workspace& space, const Tiling& tiling, const PixelTables& tables, const float* adu,
                   float* electrons, TileReport* reports) {
    HWY_DYNAMIC_DISPATCH(correct_in_lanes)(space, tiling, tables, adu, electrons, reports);
}

void find_gradients(const Workspace& space) {
    HWY_DYNAMIC_DISPATCH(gradients_in_lanes)(space);
}

}  // namespace beambroker::ncs
#endif

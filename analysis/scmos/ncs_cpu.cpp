#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/scmos/ncs_simd.hpp"
#include "core/simd.hpp"

namespace beambroker::ncs {
namespace {

class CpuCorrector final : public Corrector {
public:
    explicit CpuCorrector(ModelPtr model) : model_{std::move(model)}, tables_{model_->tables()}, space_{*model_} {}

    void correct(const float* adu, float* electrons, TileReport* tiles) override {
        correct_tiles(space_, model_->tiling(), tables_, adu, electrons, tiles);
    }

private:
    ModelPtr model_;
    const PixelTables& tables_;
    Workspace space_;
};

}  // namespace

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

std::unique_ptr<Corrector> make_cpu_corrector(ModelPtr model) {
    return std::make_unique<CpuCorrector>(std::move(model));
}

}  // namespace beambroker::ncs

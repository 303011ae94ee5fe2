#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/ncs/ncs_simd.hpp"
#include "core/error.hpp"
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

Terms terms_of(const Model& model, std::span<const float> signal, std::span<const float> gamma,
               std::span<const float> estimate) {
    const Workspace space{model};
    const size_t pixels = model.penalty().size();
    const auto place_of = [&](size_t pixel) { return pixel / space.side * space.pitch + pixel % space.side; };
    for (const auto& [square, values] :
         {std::pair{Workspace::signal, signal}, {Workspace::gamma, gamma}, {Workspace::estimate, estimate}}) {
        if (values.size() != pixels) fail("a tile has {} pixels, not {}", pixels, values.size());
        for (size_t i = 0; i < pixels; ++i) space.at(square)[place_of(i)] = values[i];
    }
    find_gradients(space);
    Terms terms;
    for (size_t i = 0; i < pixels; ++i) {
        const double value = estimate[i];
        const double weight = double{signal[i]} + gamma[i];
        terms.likelihood_gradient.push_back(space.at(Workspace::work)[place_of(i)]);
        terms.noise_gradient.push_back(space.at(Workspace::pull)[place_of(i)]);
        terms.likelihood += value - weight * std::log(std::max<double>(value + gamma[i], least_signal));
        terms.noise += value * terms.noise_gradient.back() / 2;
    }
    return terms;
}

}  // namespace beambroker::ncs

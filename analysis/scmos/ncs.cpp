#include "analysis/scmos/ncs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/scmos/problem.hpp"
#include "core/error.hpp"
#include "core/median.hpp"

namespace beambroker::ncs {
namespace {

void check_options(const Options& options) {
    if (options.tile_px < 4 || options.tile_px > 1024 || options.tile_px % 2 != 0) {
        fail("a tile's size must be even and from 4 to 1024, not {}", options.tile_px);
    }
    if (!(options.alpha >= 0 && options.alpha <= 1e6)) fail("alpha must be from 0 to 1e6, not {}", options.alpha);
    if (!(options.tolerance > 0 && options.tolerance < 1)) {
        fail("the tolerance must be between 0 and 1, not {}", options.tolerance);
    }
    if (options.max_iterations < 1 || options.max_iterations > UINT16_MAX) {
        fail("the limit on iterations must be from 1 to {}, not {}", UINT16_MAX, options.max_iterations);
    }
    if (options.min_gain && !(*options.min_gain > 0 && std::isfinite(*options.min_gain))) {
        fail("the floor on the gain must be positive, not {}", *options.min_gain);
    }
}

/// Gives the median of the finite values, from a few thousand of a large map.
float checked_median(const char* name, const PerPixel& given, const Camera& camera) {
    if (const auto* number = std::get_if<double>(&given)) {
        if (!(std::abs(*number) <= FLT_MAX)) fail("the {} must be finite, not {}", name, *number);
        return static_cast<float>(*number);
    }
    const auto& map = std::get<PixelMapPtr>(given);
    if (!map) fail("the {} is to be a map, but none is given", name);
    if (map->width != camera.width || map->height != camera.height ||
        map->values.size() != size_t{camera.width} * camera.height) {
        fail("the {} map {} is {} x {}, but the frames are {} x {}", name, map->source, map->width, map->height,
             camera.width, camera.height);
    }
    std::vector<float> finite;
    for (const size_t step : {map->values.size() / 8192 | 1, size_t{1}}) {
        for (size_t i = 0; i < map->values.size(); i += step) {
            if (std::isfinite(map->values[i])) finite.push_back(map->values[i]);
        }
        if (!finite.empty()) break;
    }
    if (finite.empty()) fail("the {} map {} has no finite value", name, map->source);
    return median(finite);
}

void check_variance(const Camera& camera) {
    const float median = checked_median("variance", camera.variance, camera);
    if (const auto* map = std::get_if<PixelMapPtr>(&camera.variance)) {
        const std::vector<float>& values = (*map)->values;
        const auto found = std::ranges::find_if(values, [](float value) { return value < 0 && std::isfinite(value); });
        if (found == values.end()) return;
        const auto pixel = found - values.begin();
        fail("the variance map {} is negative at row {}, column {}: {}", (*map)->source, pixel / camera.width,
             pixel % camera.width, *found);
    }
    if (median < 0) fail("the variance must not be negative, but is {}", median);
}

std::vector<float> spread(const PerPixel& given, size_t pixels) {
    if (const auto* map = std::get_if<PixelMapPtr>(&given)) return (*map)->values;
    std::vector<float> values(pixels, static_cast<float>(std::get<double>(given)));
    return values;
}

}  // namespace

Model::Model(Key key) : key_{std::move(key)}, tiling_{key_.camera.width, key_.camera.height, key_.options.tile_px} {
    const Camera& camera = key_.camera;
    check_options(options());
    if (pixel_count() == 0 || pixel_count() > INT32_MAX) {
        fail("frames of {} x {} pixels cannot be corrected", camera.width, camera.height);
    }
    penalty_ = penalty_of(options());
    checked_median("offset", camera.offset, camera);
    check_variance(camera);
    const float gain = checked_median("gain", camera.gain, camera);
    if (!(gain > 0)) {
        fail("the {}gain must be positive, not {}", std::holds_alternative<double>(camera.gain) ? "" : "median ", gain);
    }
    min_gain_ = static_cast<float>(options().min_gain.value_or(gain / 2));
    if (!key_.mask || std::ranges::none_of(*key_.mask, is_masked)) return;
    if (std::ranges::none_of(tables().offset, [](float offset) { return std::isfinite(offset); })) {
        fail("the mask covers every pixel that has a valid calibration");
    }
}

const PixelTables& Model::tables() const {
    return tables_.get([&] {
        const Camera& camera = key_.camera;
        PixelTables built{spread(camera.offset, pixel_count()), spread(camera.gain, pixel_count()),
                          spread(camera.variance, pixel_count())};
        for (size_t i = 0; i < pixel_count(); ++i) {
            const double gain = std::max(built.electrons_per_adu[i], min_gain_);
            const double gamma = built.gamma[i] / (gain * gain);
            const bool valid = std::isfinite(built.electrons_per_adu[i]) && std::isfinite(gamma);
            if (!valid || (key_.mask && is_masked((*key_.mask)[i]))) built.offset[i] = NAN;
            built.electrons_per_adu[i] = valid ? static_cast<float>(1 / gain) : 1;
            built.gamma[i] = valid ? static_cast<float>(std::clamp<double>(gamma, least_gamma, most_gamma)) : 1;
        }
        return built;
    });
}

Problem::Problem(const Model& model)
    : alpha{static_cast<float>(model.options().alpha)},
      scale_alpha{model.options().scale_alpha},
      tolerance{static_cast<float>(model.options().tolerance)},
      max_iterations{model.options().max_iterations},
      pixels{static_cast<float>(model.penalty().size())},
      mean_penalty{static_cast<float>(std::reduce(model.penalty().begin(), model.penalty().end(), 0.0) / pixels)},
      mirrored{true} {
    const size_t side = model.options().tile_px;
    for (size_t i = 0; i < model.penalty().size(); ++i) {
        if (model.penalty()[i] != model.penalty()[(side - i / side) % side * side + i % side]) mirrored = false;
    }
}

}  // namespace beambroker::ncs

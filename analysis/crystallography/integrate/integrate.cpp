#include "analysis/crystallography/integrate/integrate.hpp"

#include "analysis/azint/bin_map.hpp"
#include "analysis/crystallography/index/refine.hpp"
#include "analysis/crystallography/integrate/regions.hpp"
#include "analysis/crystallography/integrate/shadows.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

std::vector<integration::FoundSpot> spots_of(const FrameResult& result) {
    const auto& x = *result.find<std::vector<float>>("spot_x_px");
    const auto& y = *result.find<std::vector<float>>("spot_y_px");
    const auto* ice = result.find<std::vector<int32_t>>("spot_ice");
    std::vector<integration::FoundSpot> spots(x.size());
    for (size_t i = 0; i < x.size(); ++i) spots[i] = {{x[i] + 0.5, y[i] + 0.5}, ice != nullptr && (*ice)[i] != 0};
    return spots;
}

}  // namespace

void integration::settle_variance(Reflection& whole, double gain) {
    whole.variance =
        static_cast<float>(std::max(whole.variance + gain * std::max(-whole.intensity, 0.0F), gain * gain));
}

void IntegrateSettings::check() const {
    if (radius_px > background_inner_px) {
        fail("analysis.integrate.radius_px ({}) must not exceed background_inner_px ({})", radius_px,
             background_inner_px);
    }
    if (background_outer_px < background_inner_px + 1) {
        fail("analysis.integrate.background_outer_px ({}) must be at least 1 more than background_inner_px ({})",
             background_outer_px, background_inner_px);
    }
}

IntegrateStage::IntegrateStage(const StageSetup& setup)
    : settings_{setup.settings<IntegrateSettings>()},
      gain_{setup.settings<SharedSettings>().spots.gain},
      aperture_{setup.inputs.width, setup.inputs.height, settings_.d_min_A,
                setup.settings<SharedSettings>().azint.binning.polarization_factor},
      geometry_{setup.inputs.geometry},
      rotation_{setup.inputs.motion == Motion::rotation},
      ice_{setup.settings<SharedSettings>().figures.ice} {
    if (!setup.layout.find_if_any("indexed")) throw Withheld{"it needs the indexing"};
    if (settings_.radial_background != RadialBackground::off && setup.settings<SharedSettings>().clips_rings()) {
        map_ = setup.tables.find<azint::BinMap>();
    }
    if (settings_.radial_background == RadialBackground::on && !map_) {
        setup.warnings.emplace_back(
            "the radial background correction is off: it needs the azimuthal integration, with at most 10000 bins");
    }
    const auto add = [&](const char* key, const char* dataset, const char* description) {
        return setup.layout.add({key, std::string{"/entry/MX/"} + dataset, ValueType::int32, "", description});
    };
    predicted_ = add("reflections_predicted", "nPredicted", "reflections whose centres fall on the detector");
    integrated_ = add("reflections_integrated", "nIntegrated", "those that were summed");
    rejected_ =
        add("reflections_rejected", "nRejected", "those with invalid pixels, an overlap, or no level background");
    radial_ = add("radial_background", "radialBackground", "1 if their backgrounds follow the rings");
}

std::vector<Reflection> IntegrateStage::predict(const FrameWork& work) const {
    const auto frame = static_cast<uint32_t>(work.result.frame_id);
    std::vector<Reflection> reflections;
    if (rotation_) {
        predict_in_sweep(aperture_, work.context.find<SweepInput>()->value, frame, reflections);
        return reflections;
    }
    int32_t number = 0;
    for (const Crystal& crystal : work.result.crystals) {
        const size_t first = reflections.size();
        predict_still(aperture_, indexing::shifted(geometry_, crystal), crystal, frame, reflections);
        for (Reflection& reflection : std::span{reflections}.subspan(first)) reflection.crystal = number;
        ++number;
    }
    return reflections;
}

std::vector<uint32_t> IntegrateStage::levels_of(const FrameWork& work) const {
    if (!map_) return {};
    const auto* ice = work.result.find<int64_t>("ice");
    const bool icy = ice != nullptr && *ice != 0;
    if (settings_.radial_background == RadialBackground::automatic && !icy) return {};

    const std::vector<RingLevel>& rings = work.background;
    const double highest = std::ranges::max(rings, {}, &RingLevel::mean).mean;
    if (!(highest > 0)) return {};
    std::vector<uint32_t> levels(map_->cells());
    for (size_t cell = 0; cell < levels.size(); ++cell) {
        levels[cell] = static_cast<uint32_t>(std::max(rings[cell % rings.size()].mean, 0.0) / highest * 0x1p24);
    }
    return levels;
}

bool IntegrateStage::fill_in(Reflection& reflection, const integration::RegionSums& sums) const {
    using enum integration::RegionSums::Quality;
    if (sums.quality == unusable) return false;
    const auto in_region = static_cast<double>(sums.counts);
    const double share = static_cast<double>(sums.weight) / static_cast<double>(sums.ring_weight);
    const double under = share * static_cast<double>(sums.ring_counts);
    reflection.intensity = static_cast<float>(in_region - under);
    reflection.variance = static_cast<float>(gain_ * (std::max(in_region, 0.0) + share * std::max(under, 0.0)));
    reflection.background = static_cast<float>(under / std::max(sums.pixels, 1));
    std::ranges::copy(sums.ring_sectors, reflection.ring_sectors.begin());
    reflection.flags |= Reflection::integrated;
    if (sums.quality == overloaded) reflection.flags |= Reflection::overloaded;
    if (ice_.contain(reciprocal_of(reflection.d_A))) reflection.flags |= Reflection::in_ice_ring;
    if (!rotation_) integration::settle_variance(reflection, gain_);
    return true;
}

void IntegrateStage::integrate(FrameWork& work, integration::Summer& summer) const {
    FrameResult& result = work.result;
    if (result.crystals.empty()) return;
    std::vector<Reflection> reflections = predict(work);
    const size_t predicted = reflections.size();
    const std::vector<uint32_t> levels = levels_of(work);
    if (predicted > 0) {
        const integration::RegionTask task{work.image, static_cast<float>(settings_.radius_px),
                                           static_cast<float>(settings_.background_inner_px - settings_.radius_px),
                                           static_cast<float>(settings_.background_outer_px - settings_.radius_px),
                                           static_cast<float>(gain_)};
        const std::vector regions = regions_for(reflections, spots_of(result), geometry_.beam_center(), task, summer);
        const std::span<const integration::RegionSums> sums = summer.sum(task, regions, predicted, levels);
        size_t filled = 0;
        for (size_t i = 0; i < predicted; ++i) {
            if (fill_in(reflections[i], sums[i])) reflections[filled++] = reflections[i];
        }
        reflections.resize(filled);
        integration::find_usual_backgrounds(reflections);
        // One frame of a sweep has too few counts to tell a shadow by, so its reflections are judged once they are
        // whole.
        if (!rotation_)
            std::erase_if(reflections,
                          [&](const Reflection& whole) { return integration::is_shadowed(whole, 1, gain_); });
    }
    const size_t kept = reflections.size();
    result.reflections.assign(reflections.begin(), reflections.end());
    result.values[predicted_] = static_cast<int64_t>(predicted);
    result.values[integrated_] = static_cast<int64_t>(kept);
    result.values[rejected_] = static_cast<int64_t>(predicted - kept);
    result.values[radial_] = int64_t{!levels.empty()};
}

}  // namespace beambroker

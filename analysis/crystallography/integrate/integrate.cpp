#include "analysis/crystallography/integrate/integrate.hpp"

#include "analysis/azint/bin_map.hpp"
#include "analysis/crystallography/index/refine.hpp"
#include "analysis/crystallography/integrate/integrator.hpp"
#include "analysis/crystallography/integrate/profile_fit.hpp"
#include "analysis/crystallography/integrate/reach.hpp"
#include "analysis/crystallography/integrate/shadows.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

/// Of very many, some from all over the list are measured.
std::vector<integration::FoundSpot> spots_of(const FrameResult& result) {
    constexpr size_t most_measured = 600;
    const auto& x = *result.find<std::vector<float>>("spot_x_px");
    const auto& y = *result.find<std::vector<float>>("spot_y_px");
    const auto* ice = result.find<std::vector<int32_t>>("spot_ice");
    std::vector<integration::FoundSpot> spots(x.size());
    for (size_t i = 0; i < x.size(); ++i) spots[i].place = {x[i] + 0.5, y[i] + 0.5};
    for (size_t i = 0; i < x.size(); i += x.size() / most_measured + 1)
        spots[i].to_measure = ice == nullptr || (*ice)[i] == 0;
    return spots;
}

/// Spots are measured in discs, and in the next larger if they turn out too large for one.
integration::SpotShape shape_of(std::span<const integration::FoundSpot> spots, PixelPosition beam_center,
                                const integration::RegionTask& task, integration::Integrator& integrator) {
    integration::SpotShape shape{{}, beam_center, task.panels, task.least_radius_px};
    for (const float window_px : {8.0F, 13.0F, 21.0F}) {
        if (window_px < task.least_radius_px) continue;
        shape = {integrator.measure(task, spots, window_px), beam_center, task.panels, task.least_radius_px};
        if (shape.long_px() <= 1.4 * window_px) break;
    }
    return shape;
}

}  // namespace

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
      rotation_{setup.inputs.motion != Motion::stills},
      ice_{setup.settings<SharedSettings>().figures.ice} {
    if (!setup.layout.find_if_any("indexed")) throw Withheld{"it needs the indexing"};
    panels_ = PanelTable::share(setup);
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
    if (rotation_) return;
    limits_ =
        setup.layout.add({"lattice_d_min_A", "/entry/MX/latticeResolution", ValueType::float32, "angstrom",
                          "for each lattice, where the mean I/sigma of its reflections falls to 0.5", Shape::ragged});
}

void IntegrateStage::predict(const FrameWork& work, integration::Integrator& integrator) const {
    const auto frame = static_cast<uint32_t>(work.result.frame_id);
    if (rotation_) return integrator.adopt(predict_in_sweep(aperture_, work.context.find<SweepInput>()->value, frame));
    std::vector<integration::StillPrediction> lattices;
    lattices.reserve(work.result.crystals.size());
    std::vector<Reflection> traced;
    for (int32_t number = 0; const Crystal& crystal : work.result.crystals) {
        const Geometry geometry = indexing::shifted(geometry_, crystal);
        const auto& lattice = lattices.emplace_back(aperture_, geometry, crystal, number++, frame);
        if (geometry.is_plain()) continue;
        lattice.for_each_reflection({0, lattice.rows()}, RayTracer{geometry, aperture_.width, aperture_.height},
                                    [&](const Reflection& reflection) {
                                        if (traced.size() < integration::most_reflections) traced.push_back(reflection);
                                    });
    }
    geometry_.is_plain() ? integrator.predict(lattices) : integrator.adopt(traced);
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

void IntegrateStage::integrate(FrameWork& work, integration::Integrator& integrator) const {
    FrameResult& result = work.result;
    if (result.crystals.empty()) return;
    predict(work, integrator);
    const integration::RegionTask task{work.image,
                                       panels_->on_host(),
                                       static_cast<float>(settings_.radius_px),
                                       static_cast<float>(settings_.background_inner_px - settings_.radius_px),
                                       static_cast<float>(settings_.background_outer_px - settings_.radius_px),
                                       static_cast<float>(gain_)};
    const std::vector<uint32_t> levels = levels_of(work);
    const std::vector<integration::FoundSpot> spots = spots_of(result);
    const auto [reflections, outlines] =
        integrator.sum(task, shape_of(spots, geometry_.beam_center(), task, integrator), levels);
    result.reflections = sound_reflections(reflections, outlines, !rotation_, gain_);
    const size_t predicted = reflections.size();
    const size_t kept = result.reflections.size();
    result.values[predicted_] = static_cast<int64_t>(predicted);
    result.values[integrated_] = static_cast<int64_t>(kept);
    result.values[rejected_] = static_cast<int64_t>(predicted - kept);
    result.values[radial_] = int64_t{!levels.empty()};
    if (rotation_) return;
    integration::fit_profiles(result.reflections, gain_);
    std::vector<float> limits_A(result.crystals.size());
    for (int32_t lattice = 0; float& limit_A : limits_A)
        limit_A = integration::resolution_limit_A(result.reflections, lattice++);
    result.values[limits_] = std::move(limits_A);
}

}  // namespace beambroker

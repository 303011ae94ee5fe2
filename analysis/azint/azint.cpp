#include "analysis/azint/azint.hpp"

#include <limits>

#include "analysis/plan.hpp"

namespace beambroker {
namespace {

constexpr float absent = std::numeric_limits<float>::quiet_NaN();

template <class MomentsOf>
void report_profile(const AzintStage::Profile& profile, const MomentsOf& moments_of, FrameResult& result) {
    std::vector<float> intensity(profile.groups, absent);
    std::vector<float> error = intensity;
    std::vector<float> spread = intensity;
    std::vector<int32_t> count(profile.groups);
    for (uint32_t group = 0; group < profile.groups; ++group) {
        const azint::Moments& moments = moments_of(group);
        count[group] = static_cast<int32_t>(moments.pixels);
        if (moments.empty()) continue;
        intensity[group] = static_cast<float>(moments.mean());
        error[group] = static_cast<float>(moments.error());
        spread[group] = static_cast<float>(moments.spread());
    }
    result.values[profile.columns[0]] = std::move(intensity);
    result.values[profile.columns[1]] = std::move(error);
    result.values[profile.columns[2]] = std::move(spread);
    result.values[profile.columns[3]] = std::move(count);
}

RingLevel level_of(const azint::Moments& all) {
    return all.empty() ? RingLevel{} : RingLevel{all.mean(), all.error(), all.pixels};
}

/// The clipped pixels are few, so those that stay are taken to have the ring's mean dark and weight.
RingLevel level_of(const azint::Moments& all, const azint::RingBackground& ring) {
    if (all.empty() || ring.pixels == 0) return {};
    const auto pixels = static_cast<double>(all.pixels);
    return {(ring.mean * pixels - all.dark) / all.weight, ring.deviation / std::sqrt(ring.pixels) * pixels / all.weight,
            ring.pixels};
}

}  // namespace

void AzintStage::carry_on(const Plan& before, StageInputs& after) {
    const auto axis_of = [](const BinSettings& bins) {
        return std::tie(bins.bins, bins.unit, bins.q_min_inv_A, bins.q_max_inv_A, bins.two_theta_min_deg,
                        bins.two_theta_max_deg);
    };
    const auto map = before.tables.find<azint::BinMap>();
    if (map && axis_of(map->key().settings) == axis_of(after.settings->analysis.get<SharedSettings>().azint.binning)) {
        after.kept_range = map->key().range;
    }
}

AzintStage::AzintStage(const StageSetup& setup)
    : spots_{setup.settings<SharedSettings>().spots},
      map_{setup.share<azint::BinMap>(azint::BinMap::key_for(setup.inputs))},
      clips_rings_{setup.settings<SharedSettings>().clips_rings()} {
    const AzintSettings& settings = setup.settings<SharedSettings>().azint;
    if (!settings.enabled) return;
    ResultLayout& layout = setup.layout;
    layout.constants.push_back({"az_int_bin_to_q", "/entry/azint/q", "1/angstrom", map_->q_inv_A()});
    if (settings.binning.unit == RadialUnit::two_theta) {
        layout.constants.push_back({"az_int_bin_to_two_theta", "/entry/azint/two_theta", "deg", map_->middles()});
    }

    const ClipSettings unclipped{.enabled = false, .sigma = 0, .passes = 0, .error_model = settings.error_model};
    add_profile(layout, "", 1, unclipped);
    if (settings.clip.enabled) add_profile(layout, "clipped", 1, settings.clip);
    if (map_->sectors() > 1) {
        layout.constants.push_back(
            {"az_int_sector_to_azimuth", "/entry/azint/sectors/azimuth", "deg", map_->azimuth_deg()});
        add_profile(layout, "sectors", map_->sectors(), unclipped);
    }
    if (!spots_.adaptive()) return;
    background_ = layout.add({.name = "az_int_background",
                              .path = "/entry/azint/background",
                              .unit = "counts",
                              .description = "mean corrected intensity of the pixels that are not strong",
                              .shape = Shape::fixed,
                              .length = map_->bins()});
}

void AzintStage::add_profile(ResultLayout& layout, const std::string& kind, uint32_t sectors,
                             const ClipSettings& clip) {
    const auto add = [&](const char* key, const char* dataset, ValueType type, const char* description) {
        return layout.add({.name = "az_int_" + (kind.empty() ? "" : kind + '_') + key,
                           .path = "/entry/azint/" + (kind.empty() ? "" : kind + '/') + dataset,
                           .type = type,
                           .unit = type == ValueType::float32 ? "counts" : "",
                           .description = description,
                           .shape = Shape::fixed,
                           .length = size_t{sectors} * map_->bins(),
                           .planes = sectors});
    };
    const bool refined = clip.passes > 0 || clip.error_model != ErrorModel::poisson;
    profiles_.push_back({sectors * map_->bins(),
                         refined ? std::optional{clip} : std::nullopt,
                         {add("profile", "I", ValueType::float32, "mean corrected intensity of a pixel"),
                          add("errors", "I_errors", ValueType::float32, "standard error of the mean"),
                          add("std", "I_std", ValueType::float32, "standard deviation of a pixel"),
                          add("count", "count", ValueType::int32, "pixels that were used")}});
}

const azint::RingClipper* AzintStage::clipper() const {
    return clips_rings_ ? &clipper_.get([&] { return azint::RingClipper{spots_}; }) : nullptr;
}

void AzintStage::report(const FrameSums& found, FrameWork& work) const {
    const azint::TableView tables = map_->on_host();
    std::vector<azint::Moments> bins(tables.bins);
    work.profile.reserve(tables.bins);
    work.background.reserve(tables.bins);
    for (uint32_t bin = 0; bin < tables.bins; ++bin) {
        bins[bin] = azint::moments_of(tables, found.sums.data(), bin, tables.bins);
        work.profile.push_back(level_of(bins[bin]));
        if (clips_rings_) work.background.push_back(level_of(bins[bin], found.backgrounds[bin]));
    }
    for (size_t i = 0; i < profiles_.size(); ++i) {
        const auto moments_of = [&](uint32_t group) {
            if (profiles_[i].refinement) return found.states[i][group].moments;
            if (profiles_[i].groups == tables.bins) return bins[group];
            return azint::moments_of(tables, found.sums.data(), group, tables.cells);
        };
        report_profile(profiles_[i], moments_of, work.result);
    }
    if (!background_) return;
    std::vector<float> background(tables.bins, absent);
    for (uint32_t bin = 0; bin < tables.bins; ++bin) {
        if (work.background[bin].pixels > 0) background[bin] = static_cast<float>(work.background[bin].mean);
    }
    work.result.values[*background_] = std::move(background);
}

}  // namespace beambroker

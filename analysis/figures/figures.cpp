#include "analysis/figures/figures.hpp"

#include <algorithm>

#include "analysis/azint/bin_map.hpp"

namespace beambroker {
namespace {

/// The resolution is that which all but the outermost twentieth of the spots lie within, and at least one is left out.
constexpr size_t least_spots_for_resolution = 5;
constexpr size_t spots_per_outlier = 20;

class HostEngine final : public Engine {
public:
    explicit HostEngine(const FigureStage& stage) : stage_{stage} {}

    void run(FrameWork& /*work*/) override {}
    void collect(FrameWork& work) override { stage_.report(work); }

private:
    const FigureStage& stage_;
};

}  // namespace

FigureStage::FigureStage(const StageSetup& setup)
    : settings_{setup.settings<SharedSettings>().figures}, ice_{settings_.ice}, geometry_{setup.inputs.geometry} {
    const auto add = [&](const char* key, const char* path, ValueType type, const char* unit, const char* description,
                         Shape shape = Shape::scalar) {
        return setup.layout.add({key, std::string{"/entry/"} + path, type, unit, description, shape});
    };
    using enum ValueType;
    if (const auto map = setup.tables.find<azint::BinMap>()) {
        q_inv_A_ = map->q_inv_A();
        rings_ = {
            add("background", "image/background", float32, "counts", "mean of the profile at middle resolution"),
            add("ice_score", "image/ice_score", float32, "", "an ice ring's level over that beside it; 1 for none"),
            add("ice_score_clipped", "image/ice_score_clipped", int32, "",
                "1 if the score is from the background, 0 if from the profile, which spots can raise"),
            add("ice", "image/ice", int32, "", "1 if the ice score is above its threshold")};
    }
    const bool has_spots = setup.layout.find_if_any("spot_count").has_value();
    if (has_spots && !geometry_.defect()) {
        places_ = {add("spot_d_A", "MX/peakResolution", float32, "angstrom", "the spot's resolution", Shape::ragged),
                   add("spot_ice", "MX/peakInIceRing", int32, "", "1 if the spot lies in an ice ring", Shape::ragged),
                   add("ice_spot_count", "MX/nPeaksInIceRings", int32, "", "spots that lie in ice rings"),
                   add("resolution_A", "image/resolution", float32, "angstrom", "estimated from the other spots")};
    }
    if (has_spots) hit_ = add("hit", "image/hit", int32, "", "1 if enough spots lie outside the ice rings");
    overload_ = add("overload", "image/overload", int32, "", "1 if spots are saturated, or nearly so");
    transmission_ = add("suggested_transmission", "image/suggested_transmission", float32, "",
                        "factor on the present transmission; only an upper bound if pixels are saturated");
}

std::unique_ptr<Engine> FigureStage::cpu_engine() const {
    return std::make_unique<HostEngine>(*this);
}

void FigureStage::report(FrameWork& work) const {
    FrameResult& result = work.result;
    if (rings_) report_rings(work);
    const int64_t in_ice = places_ ? report_places(result) : 0;
    if (*result.find<int64_t>("valid_pixels") + *result.find<int64_t>("saturated_pixels") == 0) return;
    if (hit_ && *result.find<int64_t>("spot_overflow") == 0) {
        result.values[*hit_] = int64_t{*result.find<int64_t>("spot_count") - in_ice >= settings_.hit_min_spots};
    }
    report_overload(work);
}

void FigureStage::report_rings(FrameWork& work) const {
    std::vector<Value>& values = work.result.values;
    double sum = 0;
    size_t bins = 0;
    const double q_min = reciprocal_of(settings_.background.d_max_A);
    const double q_max = reciprocal_of(settings_.background.d_min_A);
    for (size_t bin = 0; bin < q_inv_A_.size(); ++bin) {
        if (work.profile[bin].pixels == 0 || q_inv_A_[bin] < q_min || q_inv_A_[bin] > q_max) continue;
        sum += work.profile[bin].mean;
        ++bins;
    }
    if (bins > 0) values[rings_->background] = static_cast<float>(sum / static_cast<double>(bins));

    const bool clipped = !work.background.empty();
    const std::optional<double> score = ice_.score(q_inv_A_, clipped ? work.background : work.profile);
    if (!score) return;
    values[rings_->ice_score] = static_cast<float>(*score);
    values[rings_->ice_clipped] = int64_t{clipped};
    values[rings_->ice] = int64_t{*score > settings_.ice.threshold};
}

int64_t FigureStage::report_places(FrameResult& result) const {
    const auto& x = *result.find<std::vector<float>>("spot_x_px");
    const auto& y = *result.find<std::vector<float>>("spot_y_px");
    std::vector<float> d_A(x.size());
    std::vector<int32_t> in_ice(x.size());
    std::vector<float> of_crystal;
    for (size_t i = 0; i < x.size(); ++i) {
        const double q = geometry_.ray_to(x[i] + 0.5, y[i] + 0.5).q_inv_A;
        d_A[i] = static_cast<float>(reciprocal_of(std::max(q, 1e-9)));
        in_ice[i] = ice_.contain(q) ? 1 : 0;
        if (in_ice[i] == 0) of_crystal.push_back(d_A[i]);
    }
    const auto ice_count = static_cast<int64_t>(x.size() - of_crystal.size());
    result.values[places_->d] = std::move(d_A);
    result.values[places_->in_ice] = std::move(in_ice);
    result.values[places_->ice_count] = ice_count;
    if (of_crystal.size() >= least_spots_for_resolution) {
        const auto outliers = static_cast<std::ptrdiff_t>(std::max<size_t>(of_crystal.size() / spots_per_outlier, 1));
        std::ranges::nth_element(of_crystal, of_crystal.begin() + outliers);
        result.values[places_->resolution] = of_crystal[outliers];
    }
    return ice_count;
}

void FigureStage::report_overload(FrameWork& work) const {
    FrameResult& result = work.result;
    const auto saturation = static_cast<double>(work.image.range.high);
    const auto* spots = result.find<std::vector<float>>("spot_max_value");
    const auto* max_value = result.find<int64_t>("max_value");
    double brightest = 0;
    const bool has_spot_list = spots != nullptr && *result.find<int64_t>("spot_overflow") == 0;
    if (*result.find<int64_t>("saturated_pixels") > (has_spot_list ? settings_.overload.stray_pixels : 0)) {
        brightest = saturation + 1;
    } else if (!has_spot_list) {
        brightest = max_value != nullptr ? static_cast<double>(*max_value) : 0;
    } else if (!spots->empty()) {
        brightest = *std::ranges::max_element(*spots);
    }
    const double allowed = settings_.overload.saturation_share * saturation;
    result.values[overload_] = int64_t{brightest > allowed};
    result.values[transmission_] = static_cast<float>(brightest > allowed ? allowed / brightest : 1);
}

}  // namespace beambroker

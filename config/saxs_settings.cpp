#include "config/saxs_settings.hpp"

#include <cmath>

#include "config/json_values.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

using nlohmann::json;

constexpr uint32_t most_points = 100;
constexpr double most_terms = 4e6;
constexpr uint32_t least_sectors = 8;

/// A parameter, or with a suffix one of the numbers by which its width is sampled.
struct Key {
    size_t parameter;
    std::string suffix;
};

std::map<std::string, Key> keys_of(Form form) {
    std::map<std::string, Key> keys;
    for (size_t parameter = 0; parameter < parameter_count; ++parameter) {
        keys[name_of(parameter, form)] = {parameter};
        if (parameter < radius_polar || parameter > phi) continue;
        for (const char* suffix : {"_pd_n", "_pd_nsigma", "_pd_min", "_pd_max"}) {
            keys[std::string{name_of(parameter, form)} + suffix] = {parameter, suffix};
        }
    }
    return keys;
}

Form form_of(const json& parameters) {
    const auto current = keys_of(Form::current);
    const auto of_2014 = keys_of(Form::of_2014);
    std::string new_name;
    std::string old_name;
    for (const auto& [name, value] : parameters.items()) {
        if (!of_2014.contains(name)) new_name = name;
        if (!current.contains(name)) old_name = name;
        if (current.contains(name) || of_2014.contains(name)) continue;
        std::vector<std::string> names;
        for (const auto* keys : {&current, &of_2014}) {
            for (const auto& [known, key] : *keys) names.push_back(known);
        }
        fail("\"{}\" is not a parameter of the ellipsoid (did you mean \"{}\"?)", printable(name),
             nearest(name, names));
    }
    if (!old_name.empty() && !new_name.empty()) {
        fail("{} belongs to the form of 2014 and {} to today's; use the names of one", old_name, new_name);
    }
    return old_name.empty() ? Form::current : Form::of_2014;
}

void read_sampling(const std::string& suffix, const json& given, Sampling& sampling) {
    if (!given.is_number()) fail("it cannot be fitted, so it must be a number");
    const double value = given.get<double>();
    if (suffix == "_pd_min") sampling.least = value;
    if (suffix == "_pd_max") sampling.greatest = value;
    if (suffix == "_pd_nsigma") {
        if (value <= 0 || value > 20) fail("it must be above 0 and at most 20, not {}", value);
        sampling.sigmas = value;
    }
    if (suffix == "_pd_n") {
        if (value < 0 || value > most_points || value != std::floor(value)) {
            fail("it must be a whole number from 0 to {}, not {}", most_points, value);
        }
        sampling.points = static_cast<uint32_t>(value);
    }
}

/// The limits of a free parameter that is given none.
Freedom usual_freedom(size_t parameter) {
    if (parameter == radius_polar || parameter == radius_equatorial) return {.least = 0.1, .greatest = 1e5};
    if (parameter >= radius_polar_pd) return {.least = 0, .greatest = parameter >= theta_pd ? 90.0 : 1.0};
    return parameter == scale ? Freedom{.least = 0} : Freedom{};
}

void read_parameter(size_t parameter, const json& given, double& value, Freedom& freedom) {
    const bool signed_one = parameter < radius_polar || parameter == theta || parameter == phi;
    for (const json& number : given) {
        if (!signed_one && number < 0) fail("it cannot be negative");
    }
    freedom.free = given.is_object();
    if (given.is_number()) {
        value = given.get<double>();
        return;
    }
    freedom.least = given.value("min", freedom.least);
    freedom.greatest = given.value("max", freedom.greatest);
    if (!(freedom.least < freedom.greatest)) fail("min ({}) must be below max ({})", freedom.least, freedom.greatest);
    freedom.has_start = given.contains("start");
    // At a width of 0 the curve does not change with it.
    if (parameter >= radius_polar_pd) value = parameter >= theta_pd ? 10 : 0.1;
    value = given.value("start", std::clamp(value, freedom.least, freedom.greatest));
    if (value < freedom.least || value > freedom.greatest) {
        fail("start ({}) must lie between min ({}) and max ({})", value, freedom.least, freedom.greatest);
    }
}

void check_samplings(const FitSettings& fit) {
    double terms = 1;
    for (const Parameter parameter : {radius_polar, radius_equatorial, theta, phi}) {
        const Sampling& sampling = fit.model.sampling(parameter);
        const char* name = name_of(parameter, fit.model.form);
        if (sampling.least >= sampling.greatest) fail("{0}_pd_min must be below {0}_pd_max", name);
        if (sampling.least < 0 && !is_about_angles(parameter)) fail("{}_pd_min cannot be negative", name);
        const bool spread = fit.model.values[width_of(parameter)] > 0 || fit.freedoms[width_of(parameter)].free == true;
        if (spread) terms *= sampling.points;
    }
    if (terms > most_terms) fail("the numbers of points (_pd_n) multiply to {}, and {} is the most", terms, most_terms);
}

}  // namespace

FitSettings read_fit_settings(const json& fit) {
    FitSettings settings{.oriented = fit.at("dimensions") == 2,
                         .precision = fit.at("precision") == "float" ? Precision::single : Precision::full};
    read(fit, "enabled", settings.enabled);
    read(fit, "frames", settings.frames);
    read(fit, "time_limit_s", settings.time_limit_s);
    const json& parameters = fit.at("parameters");
    settings.model = Ellipsoid::usual(form_of(parameters));
    read(fit, "cutoff", settings.model.cutoff);
    read(fit, "nodes", settings.model.nodes);
    for (size_t parameter = 0; parameter < parameter_count; ++parameter) {
        settings.freedoms[parameter] = usual_freedom(parameter);
    }
    const auto keys = keys_of(settings.model.form);
    for (const auto& item : parameters.items()) {
        with_context(item.key(), [&] {
            const auto& [parameter, suffix] = keys.at(item.key());
            if (!suffix.empty()) return read_sampling(suffix, item.value(), settings.model.sampling(parameter));
            read_parameter(parameter, item.value(), settings.model.values[parameter], settings.freedoms[parameter]);
        });
    }
    check_samplings(settings);
    return settings;
}

Settings read_settings(const json& analysis) {
    const json& group = analysis.at("saxs");
    Settings saxs;
    read(group, "enabled", saxs.enabled);
    read(group, "buffer", saxs.buffer);
    read(group, "transmission", saxs.transmission);
    read(group, "absolute_scale", saxs.absolute_scale);
    read(group, "q_min_inv_A", saxs.q_min_inv_A);
    read(group, "q_max_inv_A", saxs.q_max_inv_A);
    check_below("analysis.saxs", "q_min_inv_A", saxs.q_min_inv_A, "q_max_inv_A", saxs.q_max_inv_A);

    const json& monitor = group.at("monitor");
    if (monitor.at("source") == "user_data") saxs.monitor = MonitorSource::user_data;
    if (monitor.at("source") == "command") saxs.monitor = MonitorSource::command;
    if (monitor.at("source") == "roi") saxs.monitor = MonitorSource::roi;
    read(monitor, "name", saxs.monitor_name);
    read(monitor, "wait_s", saxs.monitor_wait_s);
    const json& by_exposure = group.at("by_exposure");
    saxs.by_exposure = by_exposure.is_null() ? saxs.monitor == MonitorSource::none : by_exposure.get<bool>();

    const json& average = group.at("average");
    saxs.average.by_chi2 = average.at("test") == "both" || average.at("test") == "chi2";
    saxs.average.by_runs = average.at("test") == "both" || average.at("test") == "runs";
    read(average, "significance", saxs.average.significance);
    read(average, "intensity_tolerance", saxs.average.intensity_tolerance);
    saxs.fit = with_context("analysis.saxs.fit.parameters", [&] { return read_fit_settings(group.at("fit")); });
    if (!saxs.enabled) return saxs;

    if (analysis.at("azint").at("enabled") == false) fail("analysis.saxs needs the profile, but analysis.azint is off");
    if (saxs.fit.oriented && analysis.at("azint").at("sectors") < least_sectors) {
        fail("analysis.saxs.fit.dimensions is 2, so analysis.azint.sectors must be at least {}", least_sectors);
    }
    if (saxs.monitor == MonitorSource::roi && !analysis.at("rois").contains(saxs.monitor_name)) {
        fail("analysis.saxs.monitor.name: analysis.rois has no region \"{}\"", printable(saxs.monitor_name));
    }
    return saxs;
}

}  // namespace beambroker::saxs

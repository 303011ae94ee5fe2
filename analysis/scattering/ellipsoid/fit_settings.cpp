#include "analysis/scattering/ellipsoid/fit_settings.hpp"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

using nlohmann::json;

constexpr uint32_t most_points = 100;
constexpr double most_terms = 4e6;

constexpr const char* parameters_schema = R"json({"type": ["object", "null"], "default": {}, "additionalProperties": {
    "type": ["object", "number", "null"], "additionalProperties": false,
    "description": "A number fixes it, and an object frees it.",
    "properties": {
        "start": {"description": "Where the fit begins.", "type": "number"},
        "min": {"description": "The least value.", "type": "number"},
        "max": {"description": "The greatest value.", "type": "number"}}}})json";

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

void check_samplings(const Ellipsoid& model, const PerParameter<Freedom>& freedoms) {
    double terms = 1;
    for (const Parameter parameter : {radius_polar, radius_equatorial, theta, phi}) {
        const Sampling& sampling = model.sampling(parameter);
        const char* name = name_of(parameter, model.form);
        if (sampling.least >= sampling.greatest) fail("{0}_pd_min must be below {0}_pd_max", name);
        if (sampling.least < 0 && !is_about_angles(parameter)) fail("{}_pd_min cannot be negative", name);
        const bool spread = model.values[width_of(parameter)] > 0 || freedoms[width_of(parameter)].free == true;
        if (spread) terms *= sampling.points;
    }
    if (terms > most_terms) fail("the numbers of points (_pd_n) multiply to {}, and {} is the most", terms, most_terms);
}

}  // namespace

int FitSettings::read_dimensions() const {
    return raw("dimensions", R"({"enum": [1, 2], "default": 1})",
               "1 for the curve, or 2 for the pattern of oriented particles in analysis.azint.sectors.")
        .get<int>();
}

Ellipsoid FitSettings::read_model() {
    const json parameters =
        raw("parameters", parameters_schema, "The model's parameters by name. Null removes one, or all.");
    constexpr const char* context = "analysis.saxs.fit.parameters";
    Ellipsoid made = Ellipsoid::usual(with_context(context, [&] { return form_of(parameters); }));
    made.cutoff = get<double>("cutoff", 1e-5, {.min = 0, .max = 0.5},
                              "Points of the dispersion whose weight is not above it are left out.");
    made.nodes = get<uint32_t>("nodes", 76, {.min = 8, .max = 5000},
                               "The number of directions in the average over orientations. A fit tries more for a very "
                               "long or flat particle.");
    for (size_t parameter = 0; parameter < parameter_count; ++parameter) freedoms[parameter] = usual_freedom(parameter);
    const auto keys = keys_of(made.form);
    for (const auto& item : parameters.items()) {
        with_context(fmt::format("{}: {}", context, item.key()), [&] {
            const auto& [parameter, suffix] = keys.at(item.key());
            if (!suffix.empty()) return read_sampling(suffix, item.value(), made.sampling(parameter));
            read_parameter(parameter, item.value(), made.values[parameter], freedoms[parameter]);
        });
    }
    with_context(context, [&] { check_samplings(made, freedoms); });
    return made;
}

}  // namespace beambroker::saxs

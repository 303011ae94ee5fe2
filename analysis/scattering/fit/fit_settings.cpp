#include "analysis/scattering/fit/fit_settings.hpp"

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
constexpr double closest_packing = 0.74;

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

std::map<std::string, Key> keys_of(const ModelKind& kind) {
    std::map<std::string, Key> keys;
    for (size_t place = 0; place < kind.parameters.size(); ++place) {
        const Parameter& parameter = kind.parameters[place];
        keys[parameter.name] = {place};
        if (parameter.width == 0) continue;
        for (const char* suffix : {"_pd_n", "_pd_nsigma", "_pd_min", "_pd_max"})
            keys[parameter.name + suffix] = {place, suffix};
    }
    return keys;
}

/// The names of 2014 choose the ellipsoid of that year.
const ModelKind& kind_with(const json& parameters, const ModelKind& named) {
    const auto current = keys_of(named);
    const auto of_2014 = named.name == "ellipsoid" ? keys_of(ModelKind::ellipsoid_of_2014()) : current;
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
        fail("\"{}\" is not a parameter of the {} (did you mean \"{}\"?)", printable(name), named.name,
             nearest(name, names));
    }
    if (!old_name.empty() && !new_name.empty()) {
        fail("{} belongs to the form of 2014 and {} to today's; use the names of one", old_name, new_name);
    }
    return old_name.empty() ? ModelKind::named(named.name) : ModelKind::ellipsoid_of_2014();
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
Freedom usual_freedom(Parameter::Role role) {
    using enum Parameter::Role;
    switch (role) {
        case length:
        case spacing: return {.least = 0.1, .greatest = 1e5};
        case ratio: return {.least = 0.01, .greatest = 100};
        case width: return {.least = 0, .greatest = 1};
        case angle_width: return {.least = 0, .greatest = 90};
        case volume_fraction: return {.least = 1e-4, .greatest = closest_packing};
        case factor: return {.least = 0};
        default: return {};
    }
}

void read_parameter(const Parameter& parameter, const json& given, double& value, Freedom& freedom) {
    using enum Parameter::Role;
    const bool signed_one = parameter.role <= density || parameter.role == angle;
    for (const json& number : given) {
        if (!signed_one && number < 0) fail("it cannot be negative");
        if (parameter.role == volume_fraction && number > closest_packing) fail("it is at most {}", closest_packing);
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
    if (parameter.is_width()) value = parameter.role == angle_width ? 10 : 0.1;
    value = given.value("start", std::clamp(value, freedom.least, freedom.greatest));
    if (value < freedom.least || value > freedom.greatest) {
        fail("start ({}) must lie between min ({}) and max ({})", value, freedom.least, freedom.greatest);
    }
}

void check_samplings(const Particles& model, const PerParameter<Freedom>& freedoms) {
    double terms = 1;
    for (size_t place = 0; const Parameter& parameter : model.parameters()) {
        const Sampling& sampling = model.samplings[place++];
        if (parameter.width == 0) continue;
        if (sampling.least >= sampling.greatest) fail("{0}_pd_min must be below {0}_pd_max", parameter.name);
        if (sampling.least < 0 && !parameter.is_about_angles()) fail("{}_pd_min cannot be negative", parameter.name);
        const bool spread = model.values[parameter.width] > 0 || freedoms[parameter.width].free == true;
        if (spread) terms *= sampling.points;
    }
    if (terms > most_terms) fail("the numbers of points (_pd_n) multiply to {}, and {} is the most", terms, most_terms);
}

void check_effective_radius(const Particles& model, const PerParameter<Freedom>& freedoms) {
    const ModelKind& kind = *model.kind;
    if (kind.effective_radius_mode == 0) return;
    const double mode = model.values[kind.effective_radius_mode];
    if (freedoms[kind.effective_radius_mode].free == true || mode != std::floor(mode) || mode > kind.body->modes)
        fail("radius_effective_mode must be a whole number from 0 to {}", kind.body->modes);
    if (mode != 0 && freedoms[kind.effective_radius].free == true)
        fail("radius_effective follows from the particle's size, and can be fitted only if radius_effective_mode is 0");
}

}  // namespace

int FitSettings::read_dimensions() const {
    return raw("dimensions", R"({"enum": [1, 2], "default": 1})",
               "1 for the curve, or 2 for the pattern of oriented particles in analysis.azint.sectors.")
        .get<int>();
}

Particles FitSettings::read_model() {
    const auto name =
        get<std::string>("model", "ellipsoid", {},
                         "The model, by its name in sasmodels: ellipsoid, sphere, cylinder, core_shell_sphere or "
                         "core_shell_ellipsoid, and with @hardsphere after it for a structure factor.");
    const ModelKind* named = with_context("analysis.saxs.fit.model", [&] { return &ModelKind::named(name); });
    const json parameters =
        raw("parameters", parameters_schema, "The model's parameters by name. Null removes one, or all.");
    constexpr const char* context = "analysis.saxs.fit.parameters";
    Particles made = with_context(context, [&] { return Particles::usual(kind_with(parameters, *named)); });
    made.cutoff = get<double>("cutoff", 1e-5, {.min = 0, .max = 0.5},
                              "Points of the dispersion whose weight is not above it are left out.");
    made.nodes = get<uint32_t>("nodes", 76, {.min = 8, .max = 5000},
                               "The number of directions in the average over orientations. A fit tries more for a very "
                               "long or flat particle.");
    std::ranges::transform(made.parameters(), freedoms.begin(), usual_freedom, &Parameter::role);
    const auto keys = keys_of(*made.kind);
    for (const auto& item : parameters.items()) {
        with_context(fmt::format("{}: {}", context, item.key()), [&] {
            const auto& [parameter, suffix] = keys.at(item.key());
            if (!suffix.empty()) return read_sampling(suffix, item.value(), made.samplings[parameter]);
            read_parameter(made.parameters()[parameter], item.value(), made.values[parameter], freedoms[parameter]);
        });
    }
    with_context(context, [&] {
        check_samplings(made, freedoms);
        check_effective_radius(made, freedoms);
    });
    return made;
}

}  // namespace beambroker::saxs

#include "analysis/scattering/fit/particles.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {

ModelKind::ModelKind(const Body& its_body, bool hard_spheres)
    : body{&its_body}, name{std::string{its_body.name} + (hard_spheres ? "@hardsphere" : "")} {
    using enum Parameter::Role;
    const auto add = [&](Parameter parameter) {
        parameters.push_back(std::move(parameter));
        return parameters.size() - 1;
    };
    add({"scale", factor, "", 1, true});
    add({"background", offset, "", 0.001, true});
    for (const auto& [own_name, kind, usual, usually_free] : body->parameters) {
        constexpr std::array roles{std::pair{density, "1e-6/A^2"}, std::pair{length, "A"}, std::pair{ratio, ""}};
        const auto [role, unit] = roles.at(static_cast<size_t>(kind));
        add({own_name, role, unit, usual, usually_free});
    }
    if (body->has_axis) {
        theta = add({"theta", angle, "deg", 90});  // the axis lies along x
        phi = add({"phi", angle, "deg", 0, true});
    }
    for (size_t place = first_of_body, end = parameters.size(); place < end; ++place) {
        const Parameter own = parameters[place];
        if (own.role == density) continue;
        const size_t its_width =
            add({own.name + "_pd", own.role == angle ? angle_width : width, own.role == angle ? "deg" : ""});
        parameters[place].width = its_width;
    }
    if (!hard_spheres) return;
    this->volume_fraction = add({"volfraction", Parameter::Role::volume_fraction, "", 0.2, true});
    effective_radius = add({"radius_effective", spacing, "A", 50});
    effective_radius_mode = add({"radius_effective_mode", mode, "", 1});
}

const ModelKind& ModelKind::named(const std::string& name) {
    static const std::vector<ModelKind> all = [] {
        std::vector<ModelKind> kinds;
        for (const Body& body : all_bodies()) kinds.insert(kinds.end(), {{body, false}, {body, true}});
        return kinds;
    }();
    if (const auto found = std::ranges::find(all, name, &ModelKind::name); found != all.end()) return *found;
    std::vector<std::string> names;
    for (const Body& body : all_bodies()) names.emplace_back(body.name);
    fail("there is no model \"{}\"; there are {}, and each with @hardsphere after it", printable(name),
         join(names, ", "));
}

const ModelKind& ModelKind::ellipsoid_of_2014() {
    static const ModelKind old = [] {
        ModelKind kind = named("ellipsoid");
        kind.form = Form::of_2014;
        for (size_t place = first_of_body;
             const char* name : {"sldEll", "sldSolv", "radius_a", "radius_b", "axis_theta", "axis_phi"}) {
            Parameter& parameter = kind.parameters[place++];
            parameter.name = name;
            if (parameter.width != 0) kind.parameters[parameter.width].name = parameter.name + "_pd";
            if (parameter.role != Parameter::Role::density) continue;
            parameter.unit = "1/A^2";
            parameter.usual *= 1e-6;
        }
        kind.parameters[background].usual = kind.parameters[kind.theta].usual = 0;
        std::swap(kind.parameters[kind.theta].usually_free, kind.parameters[kind.phi].usually_free);
        return kind;
    }();
    return old;
}

Particles Particles::usual(const ModelKind& kind) {
    constexpr double any = std::numeric_limits<double>::infinity();
    const bool current = kind.form == Form::current;
    const Sampling of_size{.greatest = current ? any : 1e4};
    const Sampling of_angle{.least = current ? -360 : -any, .greatest = current ? 360 : any};
    Particles model{&kind};
    for (size_t place = 0; const Parameter& parameter : kind.parameters) {
        model.values[place] = parameter.usual;
        model.samplings[place++] = parameter.is_about_angles() ? of_angle : of_size;
    }
    return model;
}

std::vector<size_t> Solution::shown(bool oriented) const {
    std::vector<size_t> places;
    for (size_t place = 0; place < model.parameters().size(); ++place) {
        const Parameter& parameter = model.parameters()[place];
        const bool no_spread = parameter.is_width() && model.values[place] == 0 && !free[place];
        if (!no_spread && (oriented || !parameter.is_about_angles())) places.push_back(place);
    }
    return places;
}

std::string Solution::title() const {
    const char* kind = !model.kind->body->has_axis ? "a" : prolate() ? "a prolate" : "an oblate";
    return fmt::format("{} {}", kind, model.kind->name);
}

std::string Solution::sizes_in_words() const {
    std::vector<std::string> parts;
    for (size_t place = first_of_body; place < model.parameters().size(); ++place) {
        const Parameter& parameter = model.parameters()[place];
        if (!free[place]) continue;
        parts.emplace_back(trim(fmt::format("{} {:.5g} +- {:.2g} {}", parameter.name, model.values[place],
                                            uncertainty[place], parameter.unit)));
    }
    return join(parts, ", ");
}

const char* name_of(FitStatus status) {
    constexpr std::array names{"converged",     "undetermined", "too_few_points", "no_signal",
                               "not_converged", "time_limit",   "skipped",        "no_buffer"};
    return names.at(static_cast<size_t>(status));
}

const char* explain(FitStatus status) {
    constexpr std::array texts{"converged",
                               "the data do not tell the free parameters apart, so there are no uncertainties",
                               "too few points have a finite intensity and an error above 0",
                               "no such particle fits clearly better than a flat background",
                               "the fit did not settle",
                               "the time limit was reached",
                               "skipped, because the fits were behind or the program was stopping",
                               "the buffer could not be subtracted"};
    return texts.at(static_cast<size_t>(status));
}

}  // namespace beambroker::saxs

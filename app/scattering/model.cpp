#include <iostream>

#include <nlohmann/json.hpp>

#include "analysis/scattering/settings.hpp"
#include "app/cli/command_line.hpp"
#include "app/scattering/lone_model.hpp"
#include "app/scattering/tools.hpp"
#include "config/json_text.hpp"
#include "config/request_fields.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

using nlohmann::json;

std::vector<double> list_in(const Fields& request, const char* key) {
    const json* list = request.find(key);
    const auto is_number = [](const json& value) { return value.is_number(); };
    if (list == nullptr || !list->is_array() || list->empty() || !std::all_of(list->begin(), list->end(), is_number)) {
        request.refuse(key, "a list of numbers");
    }
    return list->get<std::vector<double>>();
}

std::vector<double> answer(const json& given, const SettingsSources& sources, const beambroker::Settings& settings,
                           Model& model) {
    const Fields request{
        given, "a request", {"q", "dq", "qx", "qy", "model", "parameters", "precision", "cutoff", "nodes"}};
    const bool oriented = request.find("qx") != nullptr || request.find("qy") != nullptr;
    if (oriented && request.find("q") != nullptr) fail("give either q, or qx and qy");
    Curve points = oriented ? Curve{list_in(request, "qx"), list_in(request, "qy")} : Curve{list_in(request, "q")};
    if (oriented && points.qx.size() != points.qy.size()) fail("qx and qy must be equally long");
    if (request.find("dq") != nullptr) {
        points.resolution = list_in(request, "dq");
        if (oriented || points.resolution.size() != points.size() || points.size() < 2 ||
            std::ranges::min(points.resolution) < 0)
            fail("dq has a width of at least 0 for each q, of which there are two or more");
    }

    json changes = given;
    for (const char* key : {"q", "dq", "qx", "qy"}) changes.erase(key);
    changes = {{"analysis", {{"saxs", {{"fit", changes}}}}}};
    const FitSettings wanted = change_settings(sources, settings, changes.dump())->analysis.get<Settings>().fit;
    model.set_points(points);
    return model.intensity(wanted.model, wanted.precision);
}

int evaluate_model(const SettingsSources& sources) {
    const SettingsPtr settings = load_settings(sources);
    LoneModel lone{settings->compute};
    size_t number = 0;
    for (std::string line; std::getline(std::cin, line);) {
        with_context(fmt::format("line {}", ++number), [&] {
            if (!trim(line).empty())
                cli::show(stdout, json{{"I", answer(parse_json(line), sources, *settings, lone.model)}}.dump() + '\n');
        });
    }
    for (const std::string& warning : lone.problems.summary().lines)
        cli::show(stderr, fmt::format("warning: {}\n", warning));
    return cli::exit_ok;
}

}  // namespace

void add_model(cli::CommandLine& line) {
    line.command_with_settings("model", "Work out a model's intensity for each line of JSON on standard input",
                               [&] { return evaluate_model(line.sources); });
}

}  // namespace beambroker::saxs

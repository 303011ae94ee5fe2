#include "analysis/crystallography/merge/report.hpp"

#include "analysis/crystallography/merge/diagnoses.hpp"
#include "analysis/crystallography/merge/shells.hpp"
#include "core/json.hpp"

namespace beambroker::merging {
namespace {

Json finite_or_null(double value) {
    return std::isfinite(value) ? Json(value) : Json{};
}

Json json_of(const ShellStatistics& shell) {
    return {{"d_max_A", shell.d_max_A},
            {"d_min_A", shell.d_min_A},
            {"observations", shell.observations},
            {"unique", shell.unique},
            {"completeness", finite_or_null(shell.completeness)},
            {"multiplicity", finite_or_null(shell.multiplicity)},
            {"i_over_sigma", finite_or_null(shell.i_over_sigma)},
            {"r_meas", finite_or_null(shell.r_meas)},
            {"r_pim", finite_or_null(shell.r_pim)},
            {"r_split", finite_or_null(shell.r_split)},
            {"cc_half", finite_or_null(shell.cc_half)},
            {"cc_anomalous", finite_or_null(shell.cc_anomalous)}};
}

Json json_of(const FrameStatistics& run) {
    return {{"last_frame", run.last_frame},
            {"scale", run.scale},
            {"b_A2", run.b_A2},
            {"i_over_sigma", run.i_over_sigma},
            {"r_meas", finite_or_null(run.r_meas)},
            {"completeness", run.completeness}};
}

template <class Item>
Json list_of(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(json_of(item));
    return list;
}

/// Each once.
Json names_of(std::span<const SpaceGroup> groups) {
    Json names = Json::array();
    for (const SpaceGroup& group : groups) {
        if (std::count(names.begin(), names.end(), group.name()) == 0) names.push_back(group.name());
    }
    return names;
}

void add_diagnoses(Json& report, const Merged& merged, const Reflections& reflections) {
    const WilsonCurve wilson{reflections};
    const std::optional<double> l = l_statistic(reflections, wilson);
    const std::optional<double> increase = greatest_b_increase(merged.table.crystals);
    report["wilson_b_A2"] = or_null(wilson.b_factor());
    report["l_statistic"] = or_null(l);
    report["b_increase_A2"] = or_null(increase);
    // By then, the reflections at the resolution limit have lost half of their intensity.
    report["flags"] = {
        {"radiation_damage", increase ? Json(*increase * merged.greatest_inverse_d2 / 2 > std::numbers::ln2) : Json{}},
        {"twinning", l ? Json(*l < l_of_twins) : Json{}},
        {"ice", or_null(shows_ice(reflections))}};
}

double number_or_flag(const Json& value) {
    return value.is_boolean() ? static_cast<double>(value.get<bool>()) : real_in(value);
}

void add_results(const std::string& path, const Json& value, std::vector<SeriesResult>& results) {
    const char* const unit = path.ends_with("_A") ? "angstrom" : path.ends_with("_A2") ? "angstrom^2" : "";
    if (value.empty()) return;
    if (value.is_string()) {
        results.push_back(SeriesResult::text(path, value.get<std::string>()));
    } else if (value.is_object()) {
        for (const auto& [key, part] : value.items()) add_results(fmt::format("{}/{}", path, key), part, results);
    } else if (!value.is_array()) {
        results.push_back(SeriesResult::number(path, number_or_flag(value), unit));
    } else if (value.front().is_string()) {
        results.push_back(SeriesResult::text(path, join(value.get<std::vector<std::string>>(), ", ")));
    } else if (value.front().is_object()) {
        Json columns;
        for (const Json& row : value) {
            for (const auto& [key, part] : row.items()) columns[key].push_back(part);
        }
        add_results(path, columns, results);
    } else {
        std::vector<double> numbers;
        for (const Json& part : value) numbers.push_back(number_or_flag(part));
        results.push_back(SeriesResult::list(path, std::move(numbers), unit));
    }
}

}  // namespace

Json report_of_absence(const std::string& reason) {
    Json report;
    for (const char* key : {"space_group",
                            "laue_group",
                            "other_space_groups",
                            "other_laue_groups",
                            "cell",
                            "wavelength_A",
                            "d_min_A",
                            "overall",
                            "shells",
                            "outer_cc_half",
                            "frames",
                            "labels",
                            "wilson_b_A2",
                            "l_statistic",
                            "b_increase_A2",
                            "flags",
                            "isa",
                            "crystals",
                            "crystals_reindexed",
                            "crystals_left_out",
                            "blank_frames",
                            "outliers",
                            "roughly_scaled"})
        report[key] = nullptr;
    report["absent"] = text_or_null(reason);
    return report;
}

Json report_on(const Merged& merged, std::span<const std::string> labels) {
    const Symmetry& symmetry = merged.symmetry;
    const Reflections reflections = merged.reflections();
    const double least_inverse_d2 = merged.uniques[reflections.numbers.front()].inverse_d2;
    const auto add_shells = [&](Json& fields, const Reflections& of) {
        const MergingStatistics statistics =
            statistics_of(of, merged.possible, least_inverse_d2, merged.greatest_inverse_d2);
        fields["overall"] = json_of(statistics.overall);
        fields["shells"] = list_of(statistics.shells);
    };
    Json report = report_of_absence("");
    report["space_group"] = merged.space_group().name();
    report["laue_group"] = merged.space_group().laue_group();
    report["other_space_groups"] = names_of(std::span{symmetry.space_groups}.subspan(1));
    report["other_laue_groups"] = names_of(symmetry.rivals);
    report["cell"] = symmetry.setting.cell.numbers();
    if (merged.wavelength_A > 0) report["wavelength_A"] = merged.wavelength_A;
    report["d_min_A"] = 1 / std::sqrt(merged.greatest_inverse_d2);
    add_shells(report, reflections);
    report["outer_cc_half"] = report["shells"].back()["cc_half"];
    report["frames"] = list_of(merged.by_frame);
    report["labels"] = Json::object();
    for (const auto& [label, sums] : merged.sums) {
        if (label == 0) continue;
        Json& fields =
            report["labels"][labels[label - 1U]] = {{"overall", nullptr}, {"shells", nullptr}, {"absent", nullptr}};
        try {
            const Reflections own = merged.reflections(label);
            require_equivalents(own);
            add_shells(fields, own);
        } catch (const Error& error) {
            fields["absent"] = error.what();
        }
    }
    add_diagnoses(report, merged, reflections);
    // Beyond that, the term is too small to be measured.
    constexpr double greatest_isa = 200;
    if (const double isa = 1 / std::sqrt(merged.errors.factors[1]); !merged.errors.stills && isa < greatest_isa)
        report["isa"] = isa;
    report["crystals"] = merged.crystals;
    report["crystals_reindexed"] = symmetry.crystals_reindexed;
    report["crystals_left_out"] = symmetry.crystals_left_out;
    report["blank_frames"] = merged.blank_frames;
    report["outliers"] = merged.outliers;
    report["roughly_scaled"] = merged.roughly_scaled;
    return report;
}

std::vector<SeriesResult> results_of(const Json& report) {
    std::vector<SeriesResult> results;
    add_results("/entry/merge", report, results);
    return results;
}

}  // namespace beambroker::merging

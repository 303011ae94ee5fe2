#include "analysis/crystallography/merge/report.hpp"
#include "core/json.hpp"

namespace beambroker::merging {
namespace {

std::string figure(const Json& value, int decimals, double factor = 1) {
    return value.is_number() ? fmt::format("{:.{}f}", factor * value.get<double>(), decimals) : "-";
}

std::string line_of(const Json& shell) {
    return fmt::format(
        "{:>6} {:>5} {:>9} {:>8} {:>6} {:>6} {:>7} {:>6} {:>6} {:>6} {:>6} {:>6}", figure(shell.at("d_max_A"), 2),
        figure(shell.at("d_min_A"), 2), figure(shell.at("observations"), 0), figure(shell.at("unique"), 0),
        figure(shell.at("completeness"), 1, 100), figure(shell.at("multiplicity"), 1),
        figure(shell.at("i_over_sigma"), 1), figure(shell.at("r_meas"), 3), figure(shell.at("r_pim"), 3),
        figure(shell.at("r_split"), 3), figure(shell.at("cc_half"), 3), figure(shell.at("cc_anomalous"), 2));
}

std::string in_brief(const Json& overall) {
    return fmt::format("{}% complete, multiplicity {}, CC1/2 {}", figure(overall.at("completeness"), 1, 100),
                       figure(overall.at("multiplicity"), 1), figure(overall.at("cc_half"), 3));
}

void add_details(const Json& report, std::vector<std::string>& lines) {
    std::vector<std::string> cell;
    for (const Json& number : report.at("cell")) cell.push_back(figure(number, 2));
    lines.push_back(fmt::format("merged cell {}; Wilson B {} A^2; ISa {}", join(cell, " "),
                                figure(report.at("wilson_b_A2"), 1), figure(report.at("isa"), 1)));
    if (report.at("crystals") > 1 || report.at("crystals_left_out") > 0) {
        lines.push_back(fmt::format("crystals merged: {}, of which {} were reindexed; {} left out for their cells",
                                    dump(report.at("crystals")), dump(report.at("crystals_reindexed")),
                                    dump(report.at("crystals_left_out"))));
    }
    lines.emplace_back(" d_max d_min  observed   unique compl%  mult. I/sigma  Rmeas   Rpim Rsplit  CC1/2 CCanom");
    for (const Json& shell : report.at("shells")) lines.push_back(line_of(shell));
    lines.push_back(line_of(report.at("overall")) + "  overall");
}

}  // namespace

void put_into_words(const Json& report, bool at_length, std::vector<std::string>& lines) {
    if (report.at("overall").is_null()) return lines.push_back("not merged: " + report.at("absent").get<std::string>());
    const auto names = [&](const char* key) { return join(report.at(key).get<std::vector<std::string>>(), " or "); };
    lines.push_back(fmt::format("merged in {} to {} A: {}", report.at("space_group").get<std::string>(),
                                figure(report.at("d_min_A"), 2), in_brief(report.at("overall"))));
    if (!report.at("other_space_groups").empty())
        lines.push_back("the absences also allow " + names("other_space_groups"));
    if (!report.at("other_laue_groups").empty())
        lines.push_back("the symmetry may also be that of " + names("other_laue_groups"));
    if (report.at("blank_frames") > 0)
        lines.push_back(fmt::format("frames left out as blank: {}", dump(report.at("blank_frames"))));
    for (const auto& [label, part] : report.at("labels").items()) {
        const Json& absent = part.at("absent");
        lines.push_back(fmt::format("label {}: {}", label,
                                    absent.is_null() ? in_brief(part.at("overall")) : absent.get<std::string>()));
    }
    for (const auto& [flag, raised] : report.at("flags").items()) {
        if (raised == true) lines.push_back("the merged data show signs of " + replace_all(flag, "_", " "));
    }
    if (at_length) add_details(report, lines);
}

}  // namespace beambroker::merging

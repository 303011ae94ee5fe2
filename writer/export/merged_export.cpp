#include "writer/export/merged_export.hpp"

#include <cmath>

#include "core/error.hpp"
#include "writer/export/mtz_file.hpp"

namespace beambroker {
namespace {

struct MergedColumn {
    const char* dataset;
    MtzColumn in_mtz;
    const char* in_cif;  // or null
};

constexpr size_t index_columns = 3;
constexpr std::array<MergedColumn, 19> merged_columns{{
    {"h", {"H", 'H'}, "index_h"},
    {"k", {"K", 'H'}, "index_k"},
    {"l", {"L", 'H'}, "index_l"},
    {"free_flag", {"FreeR_flag", 'I'}, "pdbx_r_free_flag"},
    {"intensity", {"IMEAN", 'J'}, "intensity_meas"},
    {"intensity_sigma", {"SIGIMEAN", 'Q'}, "intensity_sigma"},
    {"observations", {"N", 'I'}, nullptr},
    {"amplitude", {"F", 'F'}, "F_meas_au"},
    {"amplitude_sigma", {"SIGF", 'Q'}, "F_meas_sigma_au"},
    {"intensity_plus", {"I(+)", 'K'}, "pdbx_I_plus"},
    {"intensity_sigma_plus", {"SIGI(+)", 'M'}, "pdbx_I_plus_sigma"},
    {"intensity_minus", {"I(-)", 'K'}, "pdbx_I_minus"},
    {"intensity_sigma_minus", {"SIGI(-)", 'M'}, "pdbx_I_minus_sigma"},
    {"observations_plus", {"N(+)", 'I'}, nullptr},
    {"observations_minus", {"N(-)", 'I'}, nullptr},
    {"amplitude_plus", {"F(+)", 'G'}, "pdbx_F_plus"},
    {"amplitude_sigma_plus", {"SIGF(+)", 'L'}, "pdbx_F_plus_sigma"},
    {"amplitude_minus", {"F(-)", 'G'}, "pdbx_F_minus"},
    {"amplitude_sigma_minus", {"SIGF(-)", 'L'}, "pdbx_F_minus_sigma"},
}};

MtzTable table_in(const Exporter::Closed& results, const std::string& group, const std::string& name) {
    MtzTable table = new_mtz_table(name);
    table.space_group = std::get<std::string>(results.at("/entry/merge/space_group").values);
    std::ranges::copy(results.at("/entry/merge/cell").numbers(), table.cell.begin());
    if (const SeriesResult* wavelength = results.find("/entry/merge/wavelength_A"))
        table.wavelength_A = wavelength->numbers().at(0);
    table.values.resize(results.at(group + "h").shape.at(0) * merged_columns.size());
    for (size_t column = 0; column < merged_columns.size(); ++column) {
        if (column >= index_columns) table.columns.push_back(merged_columns[column].in_mtz);
        const auto copy = [&](const auto& values) {
            for (size_t row = 0; row < values.size(); ++row)
                table.values.at(row * merged_columns.size() + column) = static_cast<float>(values[row]);
        };
        std::visit(copy, results.at(group + merged_columns[column].dataset).values);
    }
    return table;
}

std::string mmcif_of(const MtzTable& table) {
    const auto [a, b, c, alpha, beta, gamma] = table.cell;
    const std::string_view group = std::string_view{table.space_group}.substr(0, table.space_group.find(':'));
    std::string text = fmt::format(
        "data_{0}\n_entry.id '{0}'\n_audit.creation_method '{1}'\n\n_cell.entry_id '{0}'\n_cell.length_a {2:.4f}\n"
        "_cell.length_b {3:.4f}\n_cell.length_c {4:.4f}\n_cell.angle_alpha {5:.4f}\n_cell.angle_beta {6:.4f}\n"
        "_cell.angle_gamma {7:.4f}\n\n_symmetry.entry_id '{0}'\n_symmetry.space_group_name_H-M '{8}'\n\n"
        "_diffrn_radiation_wavelength.id 1\n_diffrn_radiation_wavelength.wavelength {9}\n\nloop_\n",
        table.name, table.history, a, b, c, alpha, beta, gamma, group,
        table.wavelength_A > 0 ? fmt::format("{:.5f}", table.wavelength_A) : "?");
    for (const MergedColumn& column : merged_columns) {
        if (column.in_cif != nullptr) text += fmt::format("_refln.{}\n", column.in_cif);
    }
    text += "_refln.status\n";
    for (size_t first = 0; first < table.values.size(); first += merged_columns.size()) {
        for (size_t column = 0; column < merged_columns.size(); ++column) {
            if (merged_columns[column].in_cif == nullptr) continue;
            const float value = table.values[first + column];
            std::isnan(value) ? void(text += "? ") : void(fmt::format_to(std::back_inserter(text), "{} ", value));
        }
        text += table.values[first + index_columns] == 0 ? "f\n" : "o\n";
    }
    return text;
}

}  // namespace

std::vector<std::string> MergedExport::close(const Closed& results) {
    constexpr std::string_view labels = "/entry/merge/labels/";
    std::vector<std::string> warnings;
    for (const SeriesResult& result : results.of_series) {
        const std::string& path = result.path;
        if (!path.starts_with("/entry/merge/") || !path.ends_with("/reflections/h")) continue;
        SeriesPaths paths = paths_;
        if (path.starts_with(labels))
            paths.name += '_' + path.substr(labels.size(), path.find('/', labels.size()) - labels.size());
        try {
            MtzTable table = table_in(results, path.substr(0, path.size() - 1), paths.name);
            const std::string text = mmcif_of(table);
            create_mtz(paths.merged_mtz(), paths.access, std::move(table));
            written_.push_back(paths.merged_mtz());
            create_whole(paths.merged_cif(), paths.access, [&](const File& file) { file.write_at(0, bytes_of(text)); });
            written_.push_back(paths.merged_cif());
        } catch (const std::exception& error) {
            warnings.push_back(fmt::format("the merged data were not exported: {}", error.what()));
        }
    }
    return warnings;
}

}  // namespace beambroker

#include "writer/export/curve_export.hpp"

#include "core/curve.hpp"
#include "core/error.hpp"
#include "core/identity.hpp"
#include "core/text.hpp"
#include "hdf5/hdf5.hpp"

namespace beambroker {
namespace {

using saxs::Curve;

Curve with_values(const Curve& curve) {
    return curve.only([&](size_t i) { return std::isfinite(curve.intensity[i]); });
}

std::string title_of(const SeriesPaths& paths, const SeriesHeader& header) {
    return printable(header.sample_name.empty() ? paths.name : header.sample_name, 400);
}

struct Average {
    Average(const Exporter::Closed& results, const std::string& name) {
        const std::string average_group = "/entry/saxs/" + name + '/';
        const auto numbers = [&](const char* key) { return results.at(average_group + key).numbers(); };
        curve = {numbers("q"), {}, numbers("I"), numbers("I_errors")};
        pattern = {numbers("pattern/qx"), numbers("pattern/qy"), numbers("pattern/I"), numbers("pattern/I_errors")};
        unit = results.at(average_group + "I").unit;
        for (const SeriesResult& result : results.of_series) {
            if (result.path.starts_with(average_group + "notes/"))
                notes.emplace_back(Path{result.path}.filename(), std::get<std::string>(result.values));
        }
    }

    Curve curve;
    Curve pattern;
    std::string unit;
    std::vector<std::pair<std::string, std::string>> notes;
};

h5::Node add_group(const h5::Node& parent, const char* name, const char* nx_class, const char* cansas_class) {
    h5::Node group = parent.group(name, nx_class);
    group.attribute("canSAS_class", cansas_class);
    return group;
}

void add_data(const h5::Node& entry, const Curve& curve, const h5::Dims& dims, const std::string& unit) {
    const h5::Node data = add_group(entry, "sasdata", "NXdata", "SASdata");
    data.attribute("signal", "I").attribute("I_axes", curve.oriented() ? "Qx,Qy" : "Q").attribute("mask", "mask");
    data.attribute("Q_indices", curve.oriented() ? std::vector<int64_t>{0, 1} : std::vector<int64_t>{0});
    data.array("I", curve.intensity, dims).attribute("units", unit).attribute("uncertainties", "Idev");
    data.array("Idev", curve.error, dims).attribute("units", unit);
    data.array(curve.oriented() ? "Qx" : "Q", curve.qx, dims).attribute("units", "1/angstrom");
    if (curve.oriented()) data.array("Qy", curve.qy, dims).attribute("units", "1/angstrom");
    std::vector<uint8_t> mask(curve.size());
    for (size_t i = 0; i < mask.size(); ++i) mask[i] = std::isfinite(curve.intensity[i]) ? 0 : 1;
    data.array("mask", mask, dims);
}

Bytes cansas_of(const SeriesPaths& paths, const SeriesHeader& header, const Average& average) {
    const h5::Lock lock;
    const h5::Node file = h5::create_in_memory();
    file.attribute("default", "sasentry01");
    const auto add_entry = [&](const char* name, const Curve& curve, const h5::Dims& dims) {
        const h5::Node entry = add_group(file, name, "NXentry", "SASentry");
        entry.attribute("version", "1.1").attribute("default", "sasdata");
        entry.text("definition", "NXcanSAS");
        entry.text("title", title_of(paths, header));
        entry.text("run", printable(paths.name, 400));
        add_data(entry, curve, dims, average.unit);
        const h5::Node sample = add_group(entry, "sassample", "NXsample", "SASsample");
        sample.text("name", title_of(paths, header));
        for (const auto& [key, value] : average.notes) {
            if (key == "thickness_mm") sample.quantity("thickness", parse_number(value), "mm");
            if (key == "concentration_mg_mL") sample.quantity("concentration", parse_number(value), "mg/mL");
        }

        const h5::Node instrument = add_group(entry, "sasinstrument", "NXinstrument", "SASinstrument");
        const h5::Node source = add_group(instrument, "sassource", "NXsource", "SASsource");
        source.text("probe", "x-ray");
        source.quantity("incident_wavelength", header.geometry.wavelength_A, "angstrom");
        const h5::Node detector = add_group(instrument, "sasdetector", "NXdetector", "SASdetector");
        detector.text("name", valid_utf8(header.detector_description));
        detector.quantity("SDD", header.geometry.distance_m(), "m");

        const h5::Node process = add_group(entry, "sasprocess", "NXprocess", "SASprocess");
        process.text("name", fmt::format("beambroker {}", program_version()));
        process.text("date", format_date(std::chrono::system_clock::now()));
        for (const auto& [key, value] : average.notes) process.text(key, value);
    };
    const Curve curve = with_values(average.curve);
    add_entry("sasentry01", curve, {curve.size()});
    if (const Curve& pattern = average.pattern; pattern.size() > 0) {
        add_entry("sasentry02", pattern, {pattern.size() / average.curve.size(), average.curve.size()});
    }
    return h5::image_of(file);
}

Bytes table_of(const SeriesPaths& paths, const SeriesHeader& header, const Average& average) {
    const bool is_of_another =
        std::ranges::any_of(average.notes, [](const auto& note) { return note.first == "sample"; });
    std::string text = is_of_another ? "" : fmt::format("# sample: {}\n", title_of(paths, header));
    for (const auto& [key, value] : average.notes) text += fmt::format("# {}: {}\n", key, value);
    text += fmt::format("# q (1/A)  I ({0})  error ({0})\n", average.unit);
    const Curve curve = with_values(average.curve);
    for (size_t i = 0; i < curve.size(); ++i) {
        text += fmt::format("{:.8e} {:.8e} {:.8e}\n", curve.qx[i], curve.intensity[i], curve.error[i]);
    }
    return {text.begin(), text.end()};
}

}  // namespace

std::vector<std::string> CurveExport::close(const Closed& results) {
    if (results.find("/entry/saxs/average/I") == nullptr) return {};
    const SeriesPaths& paths = series_.paths;
    std::vector<std::string> warnings;
    const auto write = [&](const Path& path, const std::string& name, const auto& contents_of) {
        try {
            if (name_taken(path)) fail("its name is taken");
            replace_file(path, contents_of(paths, *series_.header, Average{results, name}), paths.access);
        } catch (const std::exception& error) {
            warnings.push_back(fmt::format("{} was not written: {}", path.filename().string(), error.what()));
        }
    };
    write(paths.cansas(), "average", cansas_of);
    write(paths.curve(), "average", table_of);
    for (const SeriesResult& result : results.of_series) {
        const Path path{result.path};
        const std::string name = path.parent_path().filename();
        if (path == Path{"/entry/saxs"} / name / "I" && name != "average")
            write(paths.further_curve(name), name, table_of);
    }
    return warnings;
}

}  // namespace beambroker

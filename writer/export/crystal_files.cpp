#include "writer/export/crystal_files.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/space_group.hpp"
#include "writer/export/crystfel_stream.hpp"
#include "writer/export/mtz_export.hpp"
#include "writer/master.hpp"
#include "writer/reflection_table.hpp"

namespace beambroker {
namespace {

GivenCell cell_given_in(const std::string& settings_json) {
    const auto index = nlohmann::json::parse(settings_json).at("analysis").at("index");
    GivenCell given;
    if (!index.at("space_group").is_null()) given.space_group = index.at("space_group");
    if (index.at("unit_cell").is_null()) return given;
    const auto numbers = index.at("unit_cell").get<std::array<double, 6>>();
    given.unit_cell = UnitCell::of(numbers);
    if (given.space_group && index.at("enabled") == true)
        given.centering = check_space_group(*given.space_group, numbers);
    return given;
}

IndexedRotation rotation_in(const Exporter::Closed& results, const SeriesHeader& header) {
    const auto at = [&](const std::string& name) -> const SeriesResult& { return results.at("/entry/sweep/" + name); };
    const auto vector_at = [&](const char* name, size_t first) {
        const std::vector<double>& numbers = at(name).numbers();
        return Vec3{numbers.at(first), numbers.at(first + 1), numbers.at(first + 2)};
    };
    const auto& symbol = std::get<std::string>(at("bravais").values);
    IndexedRotation rotation{
        scan_of(header),
        {.lattice{{vector_at("lattice", 0), vector_at("lattice", 3), vector_at("lattice", 6)}},
         .bravais{symbol.at(0), symbol.at(1), std::get<std::string>(at("unique_axis").values).at(0)},
         .mosaic{.spread_rad = radians(at("mosaicity").numbers().at(0))}},
        at("wavelength").numbers().at(0),
        at("distance").numbers().at(0)};
    rotation.scan.axis = vector_at("rotation_axis", 0);
    return rotation;
}

}  // namespace

CrystalFiles::CrystalFiles(Series series)
    : series_{std::move(series)},
      stream_path_{series_.paths.stream()},
      wants_stream_{motion_of(*series_.header) == Motion::stills} {}

bool CrystalFiles::streams(const ResultLayout& layout) {
    if (!wants_stream_ || !layout.find_if_any("indexed")) return false;
    if (stream_) return true;
    try {
        if (const auto defect = series_.header->geometry.defect()) fail("at the series' start, {}", *defect);
        if (!series_.header->geometry.distortion.empty()) fail("its geometry has no place for a distortion");
        // CrystFEL would look for a relative name in the folder that it is run in.
        master_ = std::filesystem::absolute(series_.paths.master());
        panel_names_ = crystfel_panel_names(series_.header->geometry);
        stream_ = File::create(stream_path_, series_.paths.access);
        append(stream_preamble(*series_.header, cell_given_in(series_.settings_json)));
    } catch (const std::exception& error) {
        give_up_stream(error.what());
    }
    return wants_stream_;
}

void CrystalFiles::append(const std::string& text) {
    stream_->write_at(size_, bytes_of(text));
    size_ += text.size();
}

void CrystalFiles::give_up_stream(const std::string& error) {
    warnings_.push_back(
        fmt::format("the CrystFEL stream {}: {}", size_ > 0 ? "is incomplete" : "was not written", error));
    wants_stream_ = false;
    if (!stream_) return;
    stream_.reset();
    // What stays ends with a whole chunk. If even this fails, the warning already says not to trust it.
    std::error_code ignored;
    if (size_ > 0) {
        std::filesystem::resize_file(stream_path_, size_, ignored);
    } else {
        std::filesystem::remove(stream_path_, ignored);
    }
}

void CrystalFiles::add(const FrameResult& result) {
    if (result.outcome != Outcome::analysed || !result.layout || !streams(*result.layout)) return;
    try {
        chunk_.clear();
        append_stream_chunk(chunk_, *series_.header, panel_names_, master_, result);
        append(chunk_);
    } catch (const std::exception& error) {
        give_up_stream(error.what());
    }
}

void CrystalFiles::write_mtz_file(const Closed& results) {
    try {
        const IndexedRotation model = rotation_in(results, *series_.header);
        const std::optional<std::string> wanted = cell_given_in(series_.settings_json).space_group;
        const std::string space_group = mtz_space_group(model.crystal, wanted);
        export_mtz(series_.paths, *series_.header, results.rows, model, space_group);
        if (!wanted || *wanted == space_group) return;
        warnings_.push_back(fmt::format("the MTZ file is in {}, because the lattice that was found does not fit {}",
                                        space_group, *wanted));
    } catch (const std::exception& error) {
        warnings_.push_back(fmt::format("the MTZ file was not written: {}", error.what()));
    }
}

std::vector<std::string> CrystalFiles::close(const Closed& results) {
    try {
        if (stream_) stream_->sync();
    } catch (const Error& error) {
        give_up_stream(error.what());
    }
    stream_.reset();
    wants_stream_ = false;
    const bool has_reflections = std::ranges::count(results.groups, ReflectionTable::group) > 0;
    if (has_reflections && results.find("/entry/sweep/lattice") != nullptr) write_mtz_file(results);
    return std::move(warnings_);
}

}  // namespace beambroker

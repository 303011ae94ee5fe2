#include "core/error.hpp"
#include "core/log.hpp"
#include "writer/export/crystal_files.hpp"
#include "writer/export/crystfel_stream.hpp"
#include "writer/export/curve_export.hpp"
#include "writer/export/geometry_export.hpp"
#include "writer/export/merged_export.hpp"
#include "writer/export/powder_export.hpp"
#include "writer/export/slice_export.hpp"

namespace beambroker {

const SeriesResult& Exporter::Closed::at(std::string_view path) const {
    const SeriesResult* found = find(path);
    if (found == nullptr) fail("the series has no {}", path);
    return *found;
}

std::vector<std::unique_ptr<Exporter>> make_exporters(const Exporter::Series& series) {
    std::vector<std::unique_ptr<Exporter>> all;
    all.push_back(std::make_unique<CrystalFiles>(series));
    all.push_back(std::make_unique<MergedExport>(series.paths));
    all.push_back(std::make_unique<CurveExport>(series));
    all.push_back(std::make_unique<GeometryExport>(series));
    all.push_back(std::make_unique<PowderExport>(series));
    all.push_back(std::make_unique<SliceExport>(series.paths));
    return all;
}

void remove_unfinished_exports(const SeriesPaths& paths) try {
    const Bytes opening = File::open_for_reading(paths.stream()).read_at(0, stream_opening.size());
    if (stream_opening.starts_with(text_of(opening))) try_remove(paths.stream());
} catch (const Error& error) {
    log::debug("{}", error.what());  // usually there is none
}

}  // namespace beambroker

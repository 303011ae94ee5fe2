#include "core/error.hpp"
#include "writer/export/crystal_files.hpp"
#include "writer/export/curve_export.hpp"

namespace beambroker {

const SeriesResult& Exporter::Closed::at(std::string_view path) const {
    const SeriesResult* found = find(path);
    if (found == nullptr) fail("the series has no {}", path);
    return *found;
}

std::vector<std::unique_ptr<Exporter>> make_exporters(const Exporter::Series& series) {
    std::vector<std::unique_ptr<Exporter>> all;
    all.push_back(std::make_unique<CrystalFiles>(series));
    all.push_back(std::make_unique<CurveExport>(series));
    return all;
}

}  // namespace beambroker

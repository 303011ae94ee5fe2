#include "writer/export/geometry_export.hpp"

#include "core/error.hpp"
#include "writer/master.hpp"

namespace beambroker {

std::vector<std::string> GeometryExport::close(const Closed& results) try {
    if (results.find("/entry/panels/origin") == nullptr) return {};
    SeriesHeader header = *series_.header;
    std::vector<Panel> panels = header.geometry.placed_panels(header.width, header.height);
    for (const auto& [name, member] :
         {std::pair{"origin", &Panel::origin_m}, {"fast", &Panel::fast_m}, {"slow", &Panel::slow_m}}) {
        const std::vector<double>& parts = results.at(std::string{"/entry/panels/"} + name).numbers();
        if (parts.size() != 3 * panels.size()) fail("the detector had other panels at the series' start");
        for (size_t i = 0; i < panels.size(); ++i)
            panels[i].*member = {parts[3 * i], parts[3 * i + 1], parts[3 * i + 2]};
    }
    header.geometry.set_panels(std::move(panels), crystfel_panel_names(header.geometry));
    const File file = File::create(series_.paths.refined_geometry(), series_.paths.access);
    file.write_at(0, bytes_of(crystfel_geometry(header, header.pixel_type.value_or(PixelType::uint16))));
    file.sync();
    return {};
} catch (const Error& error) {
    return {fmt::format("the refined geometry was not written: {}", error.what())};
}

}  // namespace beambroker

#include "broker/control/tomography_json.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace beambroker {

Json to_json(const tomography::Report& report) {
    constexpr std::array sources{"given", "found", "provisional"};
    const std::optional<tomography::Axis>& axis = report.axis;
    return {{"rows", report.rows},
            {"darks", report.darks},
            {"flats", report.flats},
            {"projections", report.projections},
            {"covered_deg", report.covered_deg},
            {"turned_deg", report.turned_deg},
            {"rotation_axis_px", axis ? Json(axis->column_px) : Json{}},
            {"axis_source", axis ? Json(sources.at(static_cast<size_t>(axis->source))) : Json{}},
            {"size_px", report.absent.empty() ? Json(report.size) : Json{}},
            {"absent", report.absent.empty() ? Json{} : Json(valid_utf8(report.absent))},
            {"reconstructions", report.reconstructions},
            {"time_s", report.seconds},
            {"on_gpu", report.on_gpu}};
}

}  // namespace beambroker

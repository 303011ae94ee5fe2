#include "analysis/crystallography/sweep/wedges.hpp"

#include <algorithm>

namespace beambroker::sweep {

Wedges::Wedges(const SeriesHeader& header) : list_{{0, scan_of(header)}} {
    if (motion_of(header) != Motion::uneven) return;
    for (const GoniometerAxis& axis : header.goniometer) {
        if (axis.increment_deg == 0 && !axis.is_even()) defect_ = "a second axis moves between the frames";
        const double tolerance_deg = 0.1 * std::abs(axis.increment_deg);
        for (uint64_t frame = 0; axis.increment_deg != 0 && frame < axis.starts_deg.size(); ++frame) {
            const double start_deg = axis.angle_deg(frame);
            if (std::isnan(start_deg)) continue;  // its file could not be read
            if (!(std::abs(axis.end_deg(frame) - start_deg - axis.increment_deg) <= tolerance_deg))
                defect_ = "the frames do not all turn equally far";
            Scan scan = list_.back().scan;
            const double jump_rad = radians(start_deg) - scan.angle_rad(static_cast<double>(frame));
            if (std::abs(jump_rad) <= radians(tolerance_deg)) continue;
            scan.start_rad += jump_rad;
            if (frame == 0) list_.clear();
            list_.push_back({frame, scan});
        }
    }
    if (!defect_.empty()) defect_ += ", so they are not one sweep or parts of one; process each sweep by itself";
}

size_t Wedges::number_of(double frame) const {
    const auto after =
        std::ranges::upper_bound(list_, static_cast<uint64_t>(std::max(frame, 0.0)), {}, &Wedge::first_frame);
    return static_cast<size_t>(after - list_.begin()) - 1;
}

double Wedges::on_first_scan(double frame) const {
    const Scan& first = list_.front().scan;
    return frame + (list_[number_of(frame)].scan.start_rad - first.start_rad) / first.increment_rad;
}

}  // namespace beambroker::sweep

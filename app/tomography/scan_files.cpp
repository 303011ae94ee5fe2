#include "app/tomography/scan_files.hpp"

#include "config/overrides.hpp"

namespace beambroker::tomography {

ScanFiles::ScanFiles(FrameSource& source, const beambroker::Settings& settings, bool sinograms,
                     const ScanPlanPtr& plan_of_sinograms, std::optional<double> range_deg)
    : reader_{source} {
    SeriesHeader header = source.header();
    apply_overrides(settings, header);
    uint64_t frames = source.frame_count();
    if (sinograms) {
        check_image_size(header.width, frames);
        sinogram_rows_ = std::exchange(header.height, static_cast<uint32_t>(frames));
        frames = sinogram_rows_;
        header.scan_plan = plan_of_sinograms;
        header.goniometer.clear();
        header.channels.front().mask = nullptr;
        if (plan_of_sinograms && plan_of_sinograms->frames() != frames)
            fail("the scan plan has {} frames, but the sinograms have {} rows", plan_of_sinograms->frames(), frames);
        if (settings.analysis.get<Settings>().delta_beta)
            fail("analysis.tomography.delta_beta needs projections, not sinograms");
    }
    if (const auto reason = mask_misfit(settings.mask, header.width, header.height)) fail("{}", *reason);
    merge_mask(settings, header);
    const SharedArray<uint32_t>& mask = header.channels.front().mask;
    scan_ = {header.width,
             header.height,
             header.pixel_type.value(),
             header.limits,
             mask && std::ranges::any_of(*mask, is_masked) ? mask : nullptr,
             header.geometry};
    warnings_ = header.warnings;

    std::vector<ScanPoint> points(frames);
    for (uint64_t id = 0; id < frames; ++id) points[id] = scan_point(header, {.id = id});
    const auto projections = static_cast<double>(std::ranges::count(points, FrameRole::projection, &ScanPoint::role));
    double passed = 0;
    uint64_t without_angle = 0;
    for (uint64_t id = 0; id < frames; ++id) {
        ScanPoint& point = points[id];
        if (range_deg && point.role == FrameRole::projection) point.angle_deg = *range_deg * passed++ / projections;
        const bool lacks_angle = point.role == FrameRole::projection && !point.angle_deg;
        without_angle += lacks_angle ? 1 : 0;
        if (lacks_angle || point.role == FrameRole::invalid) continue;
        scan_.points.push_back(point);
        ids_.push_back(id);
    }
    if (without_angle > 0)
        warnings_.push_back(fmt::format("{} projections have no angle, and are left out", without_angle));

    scan_.frames_at_once = sinograms ? std::max<size_t>(ids_.size(), 1) : 1;
    scan_.reads_rows_alone = sinograms || (!ids_.empty() && reader_.reads_rows_alone(ids_[ids_.size() / 2]));
    scan_.is_read_in_order = !scan_.reads_rows_alone && !source.fetches_apart();
    scan_.read = [this, sinograms](const StoredScan::Block& block, uint8_t* pixels) {
        sinograms ? read_sinograms(block, pixels)
                  : reader_.read(ids_[block.first_frame], block.first_row, block.rows, pixels);
    };
}

void ScanFiles::read_sinograms(const StoredScan::Block& block, uint8_t* pixels) {
    const size_t row_bytes = scan_.row_bytes();
    Bytes sinogram(sinogram_rows_ * row_bytes);
    for (uint32_t row = 0; row < block.rows; ++row) {
        try {
            reader_.read(block.first_row + row, 0, sinogram_rows_, sinogram.data());
        } catch (const std::runtime_error& error) {
            // It is not some frames that are lost, but a whole slice.
            throw std::logic_error{fmt::format("sinogram {}: {}", block.first_row + row, error.what())};
        }
        for (size_t frame = 0; frame < block.frames; ++frame)
            std::copy_n(&sinogram[ids_[block.first_frame + frame] * row_bytes], row_bytes,
                        &pixels[(frame * block.rows + row) * row_bytes]);
    }
}

}  // namespace beambroker::tomography

#include "analysis/tomography/scan.hpp"

#include <algorithm>

namespace beambroker::tomography {

void ScanRows::add(uint64_t id, const ScanPoint& point, SharedArray<float> pixels, uint64_t references) {
    const auto [place, is_new] = frames_.insert_or_assign(id, Entry{point, std::move(pixels), references});
    if (!is_new) return;
    ++counts_.at(static_cast<size_t>(point.role));
    bytes_ += place->second.bytes();
}

uint64_t ScanRows::shrink_to(size_t bytes) {
    uint64_t forgotten = 0;
    for (; bytes_ > bytes; ++forgotten) {
        auto oldest = std::ranges::find(frames_, FrameRole::projection,
                                        [](const auto& frame) { return frame.second.point.role; });
        if (oldest == frames_.end()) oldest = frames_.begin();
        --counts_.at(static_cast<size_t>(oldest->second.point.role));
        bytes_ -= oldest->second.bytes();
        frames_.erase(oldest);
    }
    return forgotten;
}

std::map<uint64_t, ScanPoint> ScanRows::points() const {
    std::map<uint64_t, ScanPoint> points;
    for (const auto& [id, entry] : frames_) points.emplace_hint(points.end(), id, entry.point);
    return points;
}

std::map<uint64_t, ScanPoint> ScanRows::outdated() const {
    std::map<uint64_t, ScanPoint> points;
    for (const auto& [id, entry] : frames_) {
        if (!band_.empty() && entry.point.role == FrameRole::projection && entry.references != references())
            points.emplace(id, entry.point);
    }
    return points;
}

Normaliser ScanRows::normaliser(size_t index, uint32_t row, const Settings& settings) const {
    Rows darks, flats;
    for (const auto& [id, entry] : frames_) {
        if (entry.point.role == FrameRole::projection) continue;
        (entry.point.role == FrameRole::dark ? darks : flats)
            .push_back(std::span{*entry.pixels}.subspan(index * width_, width_));
    }
    return {row, width_, std::move(darks), std::move(flats), settings};
}

std::vector<Normaliser> ScanRows::band_normalisers(const Settings& settings) const {
    std::vector<Normaliser> all;
    all.reserve(band_.size());
    for (const uint32_t row : band_) all.push_back(normaliser(all.size(), row, settings));
    return all;
}

Sinogram ScanRows::sinogram(size_t index, const Settings& settings) const {
    std::vector<double> angles_deg;
    std::vector<const float*> pixels;
    for (const auto& [id, entry] : frames_) {
        if (entry.point.role != FrameRole::projection) continue;
        angles_deg.push_back(entry.point.angle_deg.value());
        pixels.push_back(entry.pixels->data() + index * width_);
    }
    const auto read = [&](size_t projection, std::span<float> values) {
        std::copy_n(pixels[projection], width_, values.begin());
        return true;
    };
    Sinogram sinogram;
    make_sinogram(angles_deg, read, band_.empty() ? normaliser(index, rows_[index], settings) : Normaliser{width_},
                  settings, sinogram);
    return sinogram;
}

}  // namespace beambroker::tomography

#include "analysis/tomography/scan.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/median.hpp"

namespace beambroker::tomography {
namespace {

constexpr float least_transmission = 1e-6F;
constexpr float greatest_transmission = 1e6F;
constexpr size_t bookkeeping_bytes = 160;

/// Where no light came through, it was less than anywhere else; a fixed small number would leave a streak.
void take_logarithm(std::span<float> transmissions) {
    float least = 1;
    for (const float value : transmissions) {
        if (value > 0) least = std::min(least, value);
    }
    for (float& value : transmissions) {
        if (std::isfinite(value))
            value = -std::log(std::clamp(value > 0 ? value : least, least_transmission, greatest_transmission));
    }
}

/// Values that are not finite come from their nearest neighbours that are. False if there is none.
bool fill_gaps(std::span<float> values) {
    std::optional<size_t> last;
    for (size_t i = 0; i < values.size(); ++i) {
        if (!std::isfinite(values[i])) continue;
        for (size_t gap = last ? *last + 1 : 0; gap < i; ++gap) {
            values[gap] = last ? std::lerp(values[*last], values[i],
                                           static_cast<float>(gap - *last) / static_cast<float>(i - *last))
                               : values[i];
        }
        last = i;
    }
    if (last) std::ranges::fill(values.subspan(*last + 1), values[*last]);
    return last.has_value();
}

using Rows = std::vector<std::span<const float>>;

double level_of(std::span<const float> row) {
    double sum = 0;
    double count = 0;
    for (const float value : row) {
        sum += std::isfinite(value) ? value : 0;
        count += std::isfinite(value) ? 1 : 0;
    }
    return count > 0 ? sum / count : 0;
}

double usual_level(const Rows& rows) {
    std::vector<double> levels(rows.size());
    std::ranges::transform(rows, levels.begin(), level_of);
    return levels.empty() ? 0 : median(levels);
}

/// A late shutter, or a plan that is a frame out, puts a flat among the darks or the reverse. Gives how many.
size_t drop_unlike(Rows& rows, double tolerance) {
    const double usual = usual_level(rows);
    if (rows.size() < 3 || !(tolerance > 0)) return 0;
    return std::erase_if(rows, [&](std::span<const float> row) { return std::abs(level_of(row) - usual) > tolerance; });
}

/// NaN where no value is valid.
std::vector<float> mean_row(const Rows& rows) {
    std::vector<double> sums(rows.front().size());
    std::vector<double> counts(sums.size());
    for (const std::span<const float> row : rows) {
        for (size_t column = 0; const float value : row) {
            sums[column] += std::isfinite(value) ? value : 0;
            counts[column++] += std::isfinite(value) ? 1 : 0;
        }
    }
    std::vector<float> means(sums.size());
    std::ranges::transform(sums, counts, means.begin(),
                           [](double sum, double n) { return n > 0 ? static_cast<float>(sum / n) : NAN; });
    return means;
}

}  // namespace

void ScanRows::add(uint64_t id, const ScanPoint& point, SharedArray<float> pixels) {
    if (frames_.emplace(id, Entry{point, std::move(pixels)}).second) ++counts_.at(static_cast<size_t>(point.role));
}

uint64_t ScanRows::shrink_to(size_t bytes) {
    const size_t most = bytes / (rows_.size() * width_ * sizeof(float) + bookkeeping_bytes);
    uint64_t forgotten = 0;
    for (; frames_.size() > most; ++forgotten) {
        auto oldest = std::ranges::find(frames_, FrameRole::projection,
                                        [](const auto& frame) { return frame.second.point.role; });
        if (oldest == frames_.end()) oldest = frames_.begin();
        --counts_.at(static_cast<size_t>(oldest->second.point.role));
        frames_.erase(oldest);
    }
    return forgotten;
}

std::map<uint64_t, ScanPoint> ScanRows::points() const {
    std::map<uint64_t, ScanPoint> points;
    for (const auto& [id, entry] : frames_) points.emplace_hint(points.end(), id, entry.point);
    return points;
}

std::span<const float> ScanRows::row_of(const Entry& entry, size_t index) const {
    return std::span{*entry.pixels}.subspan(index * width_, width_);
}

Rows ScanRows::references(FrameRole role, size_t index, const PixelMapPtr& file) const {
    Rows rows;
    for (const auto& [id, entry] : frames_) {
        if (entry.point.role == role) rows.push_back(row_of(entry, index));
    }
    if (!rows.empty() || !file) return rows;
    if (file->width != width_ || file->height <= rows_[index]) {
        fail("{} has {} x {} pixels, which does not fit the frames", file->source, file->width, file->height);
    }
    return {std::span{file->values}.subspan(size_t{rows_[index]} * width_, width_)};
}

Sinogram ScanRows::sinogram(size_t index, const Settings& settings) const {
    Sinogram sinogram{.width = width_};
    std::vector<float> dark(width_);
    std::vector<float> scale(width_, 1);
    if (settings.input == Input::intensity) {
        Rows flats = references(FrameRole::flat, index, settings.flat);
        Rows darks = references(FrameRole::dark, index, settings.dark);
        if (flats.empty()) fail("there are no flats; take some, or set analysis.tomography.flat_file or input");
        const double light = usual_level(flats) - usual_level(darks);
        sinogram.stray_references = drop_unlike(flats, 0.3 * light) + drop_unlike(darks, 0.1 * light);
        if (!darks.empty()) dark = mean_row(darks);
        std::ranges::transform(mean_row(flats), dark, scale.begin(),
                               [](float lit, float unlit) { return lit > unlit ? 1 / (lit - unlit) : NAN; });
    }
    sinogram.values.reserve(frames_.size() * width_);
    std::vector<float> values(width_);
    for (const auto& [id, entry] : frames_) {
        if (entry.point.role != FrameRole::projection) continue;
        const std::span<const float> pixels = row_of(entry, index);
        for (size_t column = 0; column < width_; ++column)
            values[column] = (pixels[column] - dark[column]) * scale[column];
        if (settings.input != Input::attenuation) take_logarithm(values);
        if (!fill_gaps(values)) continue;
        sinogram.angles_rad.push_back(radians(entry.point.angle_deg.value()));
        sinogram.values.insert(sinogram.values.end(), values.begin(), values.end());
    }
    drop_strays(sinogram);
    return sinogram;
}

}  // namespace beambroker::tomography

#include "analysis/tomography/slab.hpp"

#include <cstring>

#include "core/simd.hpp"

namespace beambroker::tomography {
namespace {

template <class Pixel>
void valid_floats(const uint8_t* bytes, const PixelRange& range, std::span<float> values) {
    const auto* pixels = reinterpret_cast<const Pixel*>(bytes);
    const auto low = static_cast<Pixel>(range.low);
    const auto high = static_cast<Pixel>(range.high);
    const auto no_data = static_cast<Pixel>(range.no_data);
    uint32_t invalid = 0;
    const auto is_invalid = [=](Pixel pixel) {
        return uint32_t{pixel < low} | uint32_t{pixel > high} | uint32_t{pixel == no_data};
    };
    for (size_t i = 0; i < values.size(); ++i) {
        values[i] = static_cast<float>(pixels[i]);
        invalid |= is_invalid(pixels[i]);
    }
    for (size_t i = 0; invalid != 0 && i < values.size(); ++i) values[i] = is_invalid(pixels[i]) != 0 ? NAN : values[i];
}

/// Gives whether it could.
bool try_to_read(const StoredScan& scan, const StoredScan::Block& block, uint8_t* pixels, const Slab::Lose& lose) try {
    scan.read(block, pixels);
    return true;
} catch (const std::runtime_error& error) {
    lose(block, error.what());
    return false;
}

}  // namespace

void StoredScan::to_floats(const uint8_t* pixels, uint32_t row, std::span<float> values) const {
    if (is_float(type)) {
        std::memcpy(values.data(), pixels, values.size_bytes());
    } else {
        with_pixel_bits(type, [&]<class Bits>(Bits) {
            (is_signed(type) ? valid_floats<std::make_signed_t<Bits>>
                             : valid_floats<Bits>)(pixels, PixelRange::of(type, limits), values);
        });
    }
    const uint32_t* const masked = mask ? &(*mask)[size_t{row} * width] : nullptr;
    for (size_t i = 0; masked != nullptr && i < width; ++i) values[i] = is_masked(masked[i]) ? NAN : values[i];
}

Slab::Slab(const StoredScan& scan, const Settings& settings, const std::optional<Paganin>& paganin, uint32_t most_rows)
    : scan_{scan},
      settings_{settings},
      paganin_{paganin},
      row_bytes_{paganin ? scan.width * sizeof(float) : scan.row_bytes()},
      pixels_{new uint8_t[bytes_per_row(scan, paganin.has_value()) * most_rows]},
      has_frame_(scan.points.size()) {}

size_t Slab::bytes_per_row(const StoredScan& scan, bool retrieves) {
    return scan.points.size() * (retrieves ? scan.width * sizeof(float) : scan.row_bytes());
}

std::vector<float> Slab::read_band(size_t frame, const Lose& lose) const {
    Bytes pixels(band_rows_ * scan_.row_bytes());
    if (!try_to_read(scan_, {frame, 1, first_of_band_, band_rows_}, pixels.data(), lose)) return {};
    std::vector<float> values(size_t{band_rows_} * scan_.width);
    for (uint32_t row = 0; row < band_rows_; ++row)
        scan_.to_floats(&pixels[row * scan_.row_bytes()], first_of_band_ + row,
                        std::span{values}.subspan(size_t{row} * scan_.width, scan_.width));
    return values;
}

void Slab::begin(uint32_t first_row, uint32_t rows, const Lose& lose) {
    first_row_ = first_row;
    rows_ = rows;
    if (!paganin_) return;
    first_of_band_ = first_row - std::min(first_row, paganin_->reach());
    band_rows_ = std::min(first_row + rows + paganin_->reach(), scan_.height) - first_of_band_;
    std::vector<std::pair<FrameRole, std::vector<float>>> references;
    for (size_t frame = 0; frame < scan_.points.size(); ++frame) {
        if (const FrameRole role = scan_.points[frame].role; role != FrameRole::projection)
            references.emplace_back(role, read_band(frame, lose));
    }
    normalisers_.clear();
    for (uint32_t row = 0; row < band_rows_; ++row) {
        Rows darks, flats;
        for (const auto& [role, band] : references) {
            if (!band.empty())
                (role == FrameRole::dark ? darks : flats)
                    .push_back(std::span{band}.subspan(size_t{row} * scan_.width, scan_.width));
        }
        normalisers_.emplace_back(first_of_band_ + row, scan_.width, std::move(darks), std::move(flats), settings_);
    }
}

void Slab::load(size_t first, size_t end, PhaseRetriever& retriever, const Lose& lose) {
    for (size_t frame = first; !paganin_ && frame < end; frame += scan_.frames_at_once) {
        const size_t count = std::min(scan_.frames_at_once, end - frame);
        const bool was_read = try_to_read(scan_, {frame, count, first_row_, rows_}, place_of(frame, first_row_), lose);
        std::fill_n(&has_frame_[frame], count, was_read ? 1 : 0);
    }
    for (size_t frame = first; paganin_ && frame < end; ++frame) {
        std::vector<float> band =
            scan_.points[frame].role == FrameRole::projection ? read_band(frame, lose) : std::vector<float>{};
        has_frame_[frame] = !band.empty() && normalise_band(normalisers_, band) ? 1 : 0;
        if (has_frame_[frame] == 0) continue;
        retriever.retrieve(*paganin_, scan_.width, band, first_row_ - first_of_band_,
                           {reinterpret_cast<float*>(place_of(frame, first_row_)), size_t{rows_} * scan_.width});
    }
}

void Slab::fill(uint32_t row, Sinogram& sinogram) const {
    std::vector<size_t> projections;
    std::vector<double> angles_deg;
    std::vector<std::vector<float>> references;
    Rows darks, flats;
    for (size_t frame = 0; frame < scan_.points.size(); ++frame) {
        const ScanPoint& point = scan_.points[frame];
        if (has_frame_[frame] == 0) continue;
        if (point.role == FrameRole::projection) {
            projections.push_back(frame);
            angles_deg.push_back(point.angle_deg.value());
        } else {
            scan_.to_floats(place_of(frame, row), row, references.emplace_back(scan_.width));
            (point.role == FrameRole::dark ? darks : flats).emplace_back(references.back());
        }
    }
    const auto read = [&](size_t index, std::span<float> values) {
        const uint8_t* pixels = place_of(projections[index], row);
        // Each projection's row is in another part of the memory.
        const uint8_t* next = place_of(projections[std::min(index + 1, projections.size() - 1)], row);
        for (size_t line = 0; line < row_bytes_; line += 64) prefetch_far_ahead(next, line);
        if (paganin_) {
            std::memcpy(values.data(), pixels, row_bytes_);
        } else {
            scan_.to_floats(pixels, row, values);
        }
        return true;
    };
    make_sinogram(angles_deg, read,
                  paganin_ ? Normaliser{scan_.width} : Normaliser{row, scan_.width, darks, flats, settings_}, settings_,
                  sinogram);
}

}  // namespace beambroker::tomography

#include "broker/http/picture.hpp"

#include <algorithm>
#include <array>

#include "broker/http/assembly.hpp"
#include "core/error.hpp"
#include "core/photons.hpp"
#include "writer/export/image_files.hpp"

namespace beambroker::http {
namespace {

constexpr float no_value = -std::numeric_limits<float>::infinity();
/// In a NeXus pixel mask.
constexpr uint32_t gap_bit = 1;

float quantile(std::vector<float>& values, double share) {
    if (values.empty()) return 0;
    const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
    std::ranges::nth_element(values, place);
    return *place;
}

Bytes decoded(const SeriesHeader& header, EncodedImage image, const std::string& user_data_json) {
    if (header.values == PixelValues::raw_words) image = in_photons(image, user_data_json, header.calibration);
    return decode_chunk(image.chunk.view, image.format());
}

}  // namespace

Picture::Picture(const SeriesHeader& header, const EncodedImage& image, const std::string& user_data_json)
    : width_{image.width},
      height_{image.height},
      type_{image.type},
      range_{PixelRange::of(image.type, header.limits)},
      mask_{header.channels.front().mask},
      pixels_{decoded(header, image, user_data_json)},
      assembled_width_{width_} {
    if (mask_ && mask_->size() != image.pixel_count()) mask_ = nullptr;
    if (const Assembly assembly{header}; !assembly.is_the_array()) {
        assembled_width_ = assembly.width();
        sources_ = assembly.sources(width_);
    }
}

template <class Bits, class Source>
void Picture::add_row(const Source& source_of, const Window& window, float* values, uint8_t* flags) const {
    const uint8_t* const pixels = pixels_.data();
    const uint32_t* const mask = mask_ ? mask_->data() : nullptr;
    const PixelRange range = range_;
    for (uint32_t from = 0; from < window.width; from += window.binning, ++values, ++flags) {
        float greatest = *values;
        for (uint32_t x = from; x < std::min(from + window.binning, window.width); ++x) {
            const size_t pixel = source_of(x);
            if (pixel == Assembly::nothing) continue;
            if (mask != nullptr && is_masked(mask[pixel])) {
                if ((mask[pixel] & gap_bit) == 0) *flags |= Cells::masked;
                continue;
            }
            const auto bits = load_little_endian<Bits>(pixels + pixel * sizeof(Bits));
            if constexpr (std::is_floating_point_v<Bits>) {
                if (std::isfinite(bits)) greatest = std::max(greatest, bits);
            } else if (const int64_t value = range.value(bits); value == range.no_data || value == range.blank) {
                continue;
            } else if (range.contains(bits)) {
                greatest = std::max(greatest, static_cast<float>(value));
            } else if (value > range.high) {
                *flags |= Cells::saturated;
            }
        }
        *values = greatest;
    }
}

Cells Picture::cells(const Window& window) const {
    const size_t count = size_t{window.columns()} * window.rows();
    Cells cells{window.columns(), window.rows(), std::vector<float>(count, no_value), std::vector<uint8_t>(count)};
    for (uint32_t y = 0; y < window.height; ++y) {
        const size_t first_cell = size_t{y / window.binning} * cells.columns;
        const auto add = [&]<class Bits>(Bits /*type*/) {
            const size_t first = size_t{window.y + y} * assembled_width_ + window.x;
            float* const values = &cells.values[first_cell];
            if (sources_.empty()) {
                add_row<Bits>([first](uint32_t x) { return first + x; }, window, values, &cells.flags[first_cell]);
            } else {
                add_row<Bits>([&](uint32_t x) { return sources_[first + x]; }, window, values,
                              &cells.flags[first_cell]);
            }
        };
        is_float(type_) ? add(float{}) : with_pixel_bits(type_, add);
    }
    std::ranges::replace(cells.values, no_value, NAN);
    return cells;
}

std::string Picture::tiff() const {
    return tiff_file(pixels_, width_, height_, type_);
}

std::string png_of(const Cells& cells, std::optional<double> least, std::optional<double> greatest) {
    std::vector<float> valid;
    std::ranges::copy_if(cells.values, std::back_inserter(valid), [](float value) { return !std::isnan(value); });
    const double white = least ? *least : quantile(valid, 0.001);
    const double black = greatest ? *greatest : quantile(valid, 0.999);

    constexpr uint8_t darkest = 253;
    constexpr uint8_t no_data = 254;
    constexpr uint8_t saturated = 255;
    Colours palette{};
    for (size_t shade = 0; shade <= darkest; ++shade)
        palette[shade].fill(static_cast<uint8_t>(255 - shade * 255 / darkest));
    palette[no_data] = {150, 180, 225};
    palette[saturated] = {230, 30, 30};
    std::vector<uint8_t> shades(cells.values.size());
    for (size_t i = 0; i < shades.size(); ++i) {
        const double value = cells.values[i];
        const double share = value <= white ? 0 : value >= black ? 1 : (value - white) / (black - white);
        shades[i] = (cells.flags[i] & Cells::saturated) != 0 ? saturated
                    : std::isnan(value)                      ? no_data
                                                             : static_cast<uint8_t>(std::lround(darkest * share));
    }

    return png_file(shades, cells.columns, cells.rows, palette);
}

}  // namespace beambroker::http

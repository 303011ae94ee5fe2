#include <cstring>
#include <vector>

#include <png.h>

#include "core/error.hpp"
#include "core/non_copyable.hpp"
#include "core/series.hpp"
#include "core/text.hpp"
#include "input/files/formats.hpp"
#include "input/files/palette.hpp"

namespace beambroker {
namespace {

/// libpng's simplified reader is not used: it applies gamma, which changes the values and can make small ones 0.
class PngReader : NonCopyable {
public:
    explicit PngReader(ByteSpan file)
        : rest_{file},
          png_{png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse, [](png_structp, png_const_charp) {})},
          info_{png_create_info_struct(png_)} {}
    ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

    NumberArray read() {
        if (info_ == nullptr) fail("libpng could not be started");
        decode();
        return png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE ? from_palette() : from_samples();
    }

private:
    [[noreturn]] static void refuse(png_structp /*png*/, png_const_charp message) {
        fail("the PNG is damaged: {}", printable(message));
    }

    static void supply(png_structp png, png_bytep to, size_t count) {
        ByteSpan& rest = *static_cast<ByteSpan*>(png_get_io_ptr(png));
        if (count > rest.size()) fail("the file is cut off");
        std::memcpy(to, rest.data(), count);
        rest = rest.subspan(count);
    }

    void decode() {
        constexpr size_t best_ratio = 1032;  // of deflate
        png_set_read_fn(png_, &rest_, supply);
        png_read_info(png_, info_);
        width_ = png_get_image_width(png_, info_);
        height_ = png_get_image_height(png_, info_);
        check_image_size(width_, height_);
        if (png_get_rowbytes(png_, info_) * height_ / best_ratio > rest_.size()) fail("the file is cut off");

        png_set_packing(png_);
        png_set_swap(png_);
        png_set_interlace_handling(png_);
        png_read_update_info(png_, info_);
        const size_t row_bytes = png_get_rowbytes(png_, info_);
        samples_.resize(row_bytes * height_);
        std::vector<png_bytep> rows(height_);
        for (size_t y = 0; y < height_; ++y) rows[y] = &samples_[y * row_bytes];
        png_read_image(png_, rows.data());
        png_read_end(png_, nullptr);
    }

    NumberArray from_palette() {
        png_colorp entries = nullptr;
        int count = 0;
        png_get_PLTE(png_, info_, &entries, &count);
        std::vector<Colour> palette;
        for (const png_color& entry : std::span{entries, static_cast<size_t>(count)}) {
            palette.push_back({entry.red, entry.green, entry.blue});
        }
        return apply_palette({width_, height_, {}, std::move(samples_)}, palette);
    }

    NumberArray from_samples() const {
        const size_t channels = png_get_channels(png_, info_);
        const bool wide = png_get_bit_depth(png_, info_) == 16;
        const auto sample = [&](size_t at) -> uint16_t {
            return wide ? load_little_endian<uint16_t>(&samples_[2 * at]) : samples_[at];
        };
        const size_t step = channels < 3 ? 0 : 1;  // from red to green, and on to blue
        const bool has_alpha = channels % 2 == 0;

        NumberArray image{width_, height_, {NumberType::Kind::unsigned_integer, 2}};
        bool coloured = false;
        bool has_black = false;
        bool alpha_varies = false;
        bool alpha_disagrees = false;
        for (size_t at = 0; at < size_t{width_} * height_ * channels; at += channels) {
            const Colour colour{sample(at), sample(at + step), sample(at + 2 * step)};
            const uint16_t value = brightness_of(colour);
            append_little_endian(image.values, value);
            coloured = coloured || !is_grey(colour);
            has_black = has_black || value == 0;
            if (!has_alpha) continue;
            const uint16_t alpha = sample(at + channels - 1);
            alpha_varies = alpha_varies || alpha != sample(channels - 1);
            alpha_disagrees = alpha_disagrees || (alpha == 0) != (value == 0);
        }
        if (coloured && !has_black) fail("its colours do not show which pixels are 0; save it with black for 0");
        if (alpha_varies && alpha_disagrees) {
            fail(
                "its transparency and its colours mark different pixels; save it without transparency, with black for "
                "0");
        }
        return image;
    }

    ByteSpan rest_;
    png_structp png_;
    png_infop info_;
    uint32_t width_ = 0;
    uint32_t height_ = 0;
    Bytes samples_;  ///< [y, x, channel], of 1 or 2 bytes each
};

}  // namespace

bool is_png(ByteSpan file) {
    return file.size() >= 8 && png_sig_cmp(file.data(), 0, 8) == 0;
}

NumberArray read_png(ByteSpan file) {
    return PngReader{file}.read();
}

}  // namespace beambroker

#pragma once

#include <limits>

#include "core/bytes.hpp"
#include "core/error.hpp"

namespace beambroker {

/// Decodes CBF's compression, a piece at a time. Each pixel is the last one plus a difference of 8, 16, 32 or 64 bits,
/// and a width's least value says "the next width".
class ByteOffsets {
public:
    ByteOffsets(ByteSpan data, size_t pixels) : rest_{data}, pixels_left_{pixels} {
        if (data.size() < pixels) fail("the binary section has {} bytes, too few for {} pixels", data.size(), pixels);
    }

    size_t pixels_left() const { return pixels_left_; }

    /// No more than are left.
    template <class Bits>
    void read(std::span<Bits> pixels) {
        pixels_left_ -= pixels.size();
        while (!pixels.empty()) {
            const size_t most = std::min(pixels.size(), rest_.size());
            const size_t count = std::min(text_of(rest_.first(most)).find('\x80'), most);
            add_bytes(reinterpret_cast<const int8_t*>(rest_.data()), pixels.data(), count);
            rest_ = rest_.subspan(count);
            pixels = pixels.subspan(count);
            for (; !pixels.empty() && (rest_.empty() || rest_.front() == 0x80); pixels = pixels.subspan(1))
                pixels.front() = static_cast<Bits>(value_ += static_cast<uint32_t>(take_wide()));
        }
        if (pixels_left_ == 0 && !rest_.empty())
            fail("the binary section is damaged: {} bytes are left after its last pixel", rest_.size());
    }

private:
    template <class Bits>
    void add_bytes(const int8_t* __restrict steps, Bits* __restrict pixels, size_t count) {
        uint32_t value = value_;
#pragma GCC unroll 8
        for (size_t i = 0; i < count; ++i) pixels[i] = static_cast<Bits>(value += static_cast<uint32_t>(steps[i]));
        value_ = value;
    }

    template <class Step>
    Step take() {
        if (rest_.size() < sizeof(Step)) fail("the binary section ends before its last pixel");
        return load_little_endian<Step>(std::exchange(rest_, rest_.subspan(sizeof(Step))).data());
    }

    int64_t take_wide() {
        take<uint8_t>();
        if (const auto step = take<int16_t>(); step != std::numeric_limits<int16_t>::min()) return step;
        if (const auto step = take<int32_t>(); step != std::numeric_limits<int32_t>::min()) return step;
        return take<int64_t>();
    }

    ByteSpan rest_;
    size_t pixels_left_;
    uint32_t value_ = 0;
};

}  // namespace beambroker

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
            size_t count = 0;
            if constexpr (sizeof(Bits) == sizeof(uint32_t)) count = add_in_lanes(pixels.data(), most);
            for (; count < most && rest_[count] != 0x80; ++count)
                pixels[count] = static_cast<Bits>(value_ += static_cast<uint32_t>(static_cast<int8_t>(rest_[count])));
            rest_ = rest_.subspan(count);
            pixels = pixels.subspan(count);
            for (; !pixels.empty() && (rest_.empty() || rest_.front() == 0x80); pixels = pixels.subspan(1))
                pixels.front() = static_cast<Bits>(value_ += static_cast<uint32_t>(take_wide()));
        }
        if (pixels_left_ == 0 && !rest_.empty())
            fail("the binary section is damaged: {} bytes are left after its last pixel", rest_.size());
    }

private:
    /// Decodes differences of one byte, sixteen at a time, and gives how many.
    size_t add_in_lanes(uint32_t* pixels, size_t most);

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

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "analysis/pixels/pixels.hpp"

namespace beambroker {
namespace {

/// Stays in the cache from its blanking to its tally.
constexpr uint32_t strip_pixels = 32768;

template <class Bits>
void blank_masked(std::span<Bits> pixels, const uint8_t* mask, Bits blank) {
    static_assert(std::endian::native == std::endian::little);
    for (size_t first = 0; first < pixels.size(); first += 64) {
        uint64_t bits = 0;
        if (first + 64 <= pixels.size()) {
            std::memcpy(&bits, mask + first / 8, sizeof bits);
        } else {
            std::memcpy(&bits, mask + first / 8, (pixels.size() - first + 7) / 8);
        }
        if (bits == ~uint64_t{0}) {
            std::fill_n(&pixels[first], 64, blank);
            continue;
        }
        for (; bits != 0; bits &= bits - 1) pixels[first + static_cast<size_t>(std::countr_zero(bits))] = blank;
    }
}

template <class Bits>
PixelTally classify(const Image& image, const PixelStage::Mask& mask) {
    const auto blank = static_cast<Bits>(image.range.blank);
    const auto no_data = static_cast<Bits>(image.range.no_data);
    PixelTally tally;
    for (uint32_t first = 0; first < image.pixel_count(); first += strip_pixels) {
        const uint32_t end = std::min(first + strip_pixels, image.pixel_count());
        const std::span strip{image.as<Bits>() + first, end - first};
        if (mask.count > 0) blank_masked(strip, &mask.bits[first / 8], blank);
        if (no_data_needs_blanking(image.range)) {
            for (Bits& bits : strip) bits = bits == no_data ? blank : bits;
        }
        tally_pixels(image, first, end, tally);
    }
    return tally;
}

class CpuEngine final : public Engine {
public:
    explicit CpuEngine(const PixelStage& stage) : stage_{stage}, mask_{stage.mask()} {}

    void run(FrameWork& work) override {
        const Image& image = work.image;
        tally_ = with_pixel_bits(image.type, [&]<class Bits>(Bits) { return classify<Bits>(image, mask_); });
    }

    void collect(FrameWork& work) override { stage_.report(tally_, work.image.range, work.result); }

private:
    const PixelStage& stage_;
    const PixelStage::Mask& mask_;
    PixelTally tally_;
};

}  // namespace

std::unique_ptr<Engine> PixelStage::cpu_engine() const {
    if (inputs_.floats) return cpu_float_engine(unmasked_, float_reporter());
    return std::make_unique<CpuEngine>(*this);
}

}  // namespace beambroker

#include <algorithm>
#include <bit>
#include <span>

#include "analysis/pixels/pixels.hpp"

namespace beambroker {
namespace {

template <class Bits>
PixelTally classify(std::span<Bits> pixels, const PixelStage::Mask& mask, const PixelRange range) {
    const auto blank = static_cast<Bits>(range.blank);
    for (size_t group = 0; mask.count > 0 && group < mask.bits.size(); ++group) {
        for (unsigned bits = mask.bits[group]; bits != 0; bits &= bits - 1) {
            pixels[8 * group + static_cast<size_t>(std::countr_zero(bits))] = blank;
        }
    }
    if (no_data_needs_blanking(range)) std::ranges::replace(pixels, static_cast<Bits>(range.no_data), blank);

    PixelTally tally;
    for (const Bits bits : pixels) tally.add(bits, range);
    return tally;
}

class CpuEngine final : public Engine {
public:
    explicit CpuEngine(const PixelStage& stage) : stage_{stage}, mask_{stage.mask()} {}

    void run(FrameWork& work) override {
        const Image& image = work.image;
        range_ = image.range;
        tally_ = with_pixel_bits(image.type, [&]<class Bits>(Bits) {
            return classify(std::span{image.as<Bits>(), image.pixel_count()}, mask_, image.range);
        });
    }

    void collect(FrameWork& work) override { stage_.report(tally_, range_, work.result); }

private:
    const PixelStage& stage_;
    const PixelStage::Mask& mask_;
    PixelRange range_;
    PixelTally tally_;
};

}  // namespace

std::unique_ptr<Engine> PixelStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this);
}

}  // namespace beambroker

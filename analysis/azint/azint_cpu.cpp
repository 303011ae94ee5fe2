#include <algorithm>

#include "analysis/azint/azint.hpp"

namespace beambroker {
namespace {

class CpuEngine final : public Engine {
public:
    explicit CpuEngine(const AzintStage& stage)
        : stage_{stage}, tables_{stage.tables()}, sums_(size_t{azint::sum_count} * stage.bins()) {}

    void run(const Image& image) override {
        std::ranges::fill(sums_, 0);
        with_pixel_bits(image.type, [&]<class Bits>(Bits) { add_up<Bits>(image); });
    }

    void collect(FrameResult& result) override { stage_.report(sums_, result); }

private:
    template <class Bits>
    void add_up(const Image image) {
        const Bits* pixels = image.as<Bits>();
        const uint16_t* bin_of = tables_.bin.data();
        const size_t bins = stage_.bins();
        for (size_t pixel = 0; pixel < image.pixel_count(); ++pixel) {
            if (bin_of[pixel] == azint::no_bin) continue;
            uint64_t* sums = sums_.data() + bin_of[pixel];
            const int64_t value = image.range.value(pixels[pixel]);
            if (!image.range.contains(pixels[pixel])) {
                sums[azint::lost_pixels * bins] += 1;
                sums[azint::lost_weight * bins] += tables_.weight[pixel];
                sums[azint::lost_weight_squared * bins] += azint::squared(tables_.weight[pixel]);
            } else if (value >= 0) {
                sums[azint::positive_counts * bins] += static_cast<uint64_t>(value);
            } else {
                sums[azint::negative_counts * bins] += static_cast<uint64_t>(-value);
            }
        }
    }

    const AzintStage& stage_;
    const azint::Tables& tables_;
    std::vector<uint64_t> sums_;
};

}  // namespace

std::unique_ptr<Engine> AzintStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this);
}

}  // namespace beambroker

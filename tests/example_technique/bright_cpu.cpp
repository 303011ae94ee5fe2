#include "tests/example_technique/bright.hpp"

namespace beambroker {
namespace {

class CpuEngine final : public Engine {
public:
    explicit CpuEngine(const BrightStage& stage) : stage_{stage} {}

    void run(FrameWork& work) override {
        const Image& image = work.image;
        count_ = 0;
        with_pixel_bits(image.type, [&]<class Bits>(Bits) {
            for (const Bits bits : std::span{image.as<Bits>(), image.pixel_count()}) {
                count_ += BrightStage::is_bright(bits, image.range, stage_.threshold()) ? 1 : 0;
            }
        });
    }

    void collect(FrameWork& work) override { stage_.report(count_, work.result); }

private:
    const BrightStage& stage_;
    uint32_t count_ = 0;
};

}  // namespace

std::unique_ptr<Engine> BrightStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this);
}

}  // namespace beambroker

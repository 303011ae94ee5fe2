#include "analysis/conversion/conversion.hpp"

namespace beambroker {
namespace {

class CpuEngine final : public Engine {
public:
    CpuEngine(const ConversionStage& stage, const jungfrau::Tables& tables)
        : stage_{stage}, tables_{tables}, drifts_ADU_(stage.chip_rows()) {}

    void prepare(const Frame& frame) override { stage_.read_drifts(frame, drifts_ADU_); }
    void run(FrameWork& work) override {
        jungfrau::convert_rows(tables_, drifts_ADU_, 0, drifts_ADU_.size(), work.image.as<uint16_t>());
    }
    void collect(FrameWork& /*work*/) override {}

private:
    const ConversionStage& stage_;
    jungfrau::Tables tables_;
    std::vector<float> drifts_ADU_;
};

}  // namespace

ConversionStage::ConversionStage(const StageSetup& setup)
    : calibration_{setup.inputs.calibration.value()},
      chip_rows_{setup.inputs.height / jungfrau::chip_px},
      gains_{setup.share<Planes<0>>(calibration_.gain_ADU_per_keV)},
      pedestals_{setup.share<Planes<1>>(calibration_.pedestal_ADU)} {}

void ConversionStage::read_drifts(const Frame& frame, std::span<float> drifts_ADU) const {
    jungfrau::FrameNotes::in(frame.user_data_json).drifts_of_rows(calibration_.follows_drift, drifts_ADU);
}

std::unique_ptr<Engine> ConversionStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this, calibration_.tables());
}

}  // namespace beambroker

#include "analysis/scmos/stage.hpp"

#include "analysis/camera_response.hpp"
#include "analysis/float_pixels.hpp"
#include "analysis/scmos/ncs_simd.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

ncs::ModelPtr model_for(const StageSetup& setup) {
    const StageInputs& inputs = setup.inputs;
    const ncs::Settings& settings = inputs.settings->analysis.get<ncs::Settings>();
    const ncs::Camera camera{inputs.width, inputs.height, settings.offset, settings.gain, settings.variance};
    try {
        return setup.share<ncs::Model>({camera, settings.options, inputs.mask});
    } catch (const Error& error) {
        throw Withheld{error.what()};
    }
}

ColumnId add_count(ResultLayout& layout, const std::string& name, const char* description,
                   ValueType type = ValueType::int32) {
    return layout.add({.name = "ncs_" + name, .path = "/entry/ncs/" + name, .type = type, .description = description});
}

class CpuEngine final : public Engine {
public:
    explicit CpuEngine(const NcsStage& stage) : stage_{stage} {}

    void run(FrameWork& work) override {
        for (size_t i = 0; i < adu_.size(); ++i) adu_[i] = float_pixel(work.image, i);
        ncs::correct_tiles(space_, model_.tiling(), model_.tables(), adu_.data(), electrons_.data(), tiles_.data());
        work.electrons = electrons_.data();
    }

    void collect(FrameWork& work) override { stage_.report(tiles_, electrons_, work.result); }

private:
    const NcsStage& stage_;
    const ncs::Model& model_ = *stage_.model();
    ncs::Workspace space_{model_};
    std::vector<float> adu_ = std::vector<float>(model_.pixel_count());
    std::vector<float> electrons_ = adu_;
    std::vector<ncs::TileReport> tiles_ = std::vector<ncs::TileReport>(model_.tile_count());
};

}  // namespace

NcsStage::NcsStage(const StageSetup& setup)
    : model_{model_for(setup)},
      mean_iterations_{
          add_count(setup.layout, "mean_iterations", "of the solver, over the tiles with data", ValueType::float32)},
      max_iterations_{add_count(setup.layout, "max_iterations", "of the solver, for any tile")},
      at_limit_{add_count(setup.layout, "tiles_at_limit", "tiles whose iterations ran out")},
      stalled_{add_count(setup.layout, "tiles_stalled", "tiles that single precision kept from the tolerance")} {
    const ncs::PixelTables& tables = model()->tables();
    setup.share<CameraResponse>({model(), tables.offset.data(), tables.electrons_per_adu.data()});
    if (!setup.settings<ncs::Settings>().store) return;
    data_ = setup.layout.add({.name = "ncs_data",
                              .path = "/entry/ncs/data",
                              .unit = "electrons",
                              .description = "the frame with its noise corrected; NaN where it is invalid",
                              .shape = Shape::fixed,
                              .length = setup.inputs.pixel_count(),
                              .planes = setup.inputs.height,
                              .live = false});
}

std::unique_ptr<Engine> NcsStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this);
}

void NcsStage::report(std::span<const ncs::TileReport> tiles, std::span<const float> electrons,
                      FrameResult& result) const {
    const auto count = [&](ncs::Status status) -> int64_t {
        return std::ranges::count(tiles, status, &ncs::TileReport::status);
    };
    int64_t iterations = 0;
    for (const ncs::TileReport& tile : tiles) iterations += tile.iterations;
    if (const int64_t solved = std::ssize(tiles) - count(ncs::Status::no_data); solved > 0) {
        result.values[mean_iterations_] = static_cast<float>(iterations) / static_cast<float>(solved);
    }
    result.values[max_iterations_] = int64_t{std::ranges::max(tiles, {}, &ncs::TileReport::iterations).iterations};
    result.values[at_limit_] = count(ncs::Status::iteration_limit);
    result.values[stalled_] = count(ncs::Status::stalled);
    if (data_) result.values[*data_] = std::vector<float>(electrons.begin(), electrons.end());
}

}  // namespace beambroker

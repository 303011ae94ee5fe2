#pragma once

#include "tests/example_stage/bright.hpp"

namespace beambroker::test {

/// The example is in no pipeline, so this stands in for one. Its frame has two bright pixels.
struct BrightBench {
    std::vector<uint16_t> pixels{99, 100, 65535, 0, 5000, 1};
    StageInputs inputs;
    ResultLayout layout;
    SharedTables tables;
    std::vector<std::string> warnings;
    BrightStage stage{{inputs, layout, tables, nullptr, warnings}};

    template <class Wait>
    int64_t count(Engine& engine, void* image, const Wait& wait) const {
        FrameWork work{.image = {image, PixelType::uint16, 3, 2, PixelRange::of(PixelType::uint16, {})}};
        work.result.values.resize(layout.columns.size());
        engine.run(work);
        wait();
        engine.collect(work);
        return std::get<int64_t>(work.result.values[layout.find("bright_pixels")]);
    }
};

}  // namespace beambroker::test

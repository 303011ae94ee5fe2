#pragma once

#include "tests/support/frames.hpp"
#include "writer/results_file.hpp"

/// Made-up results for the tests of the files that hold them.
namespace beambroker::test {

inline Column list_column(const std::string& name) {
    return {.name = name, .path = "/entry/MX/" + name, .shape = Shape::ragged};
}

inline Column count_column(const std::string& name) {
    return {.name = name, .path = "/entry/MX/" + name, .type = ValueType::int32};
}

inline LayoutPtr layout_of(std::vector<Column> columns, int64_t version = 1) {
    return std::make_shared<const ResultLayout>(ResultLayout{version, "{}", std::move(columns)});
}

/// No two of its fields are equal, so that a mix-up shows.
inline Reflection reflection_numbered(int32_t number) {
    return {.h = number,
            .k = -2,
            .l = 3,
            .crystal = 0,
            .flags = Reflection::predicted | Reflection::integrated,
            .first_frame = 4,
            .last_frame = 6,
            .d_A = 2.5F,
            .x_px = 100.25F,
            .y_px = 200.75F,
            .frame = 5.5,
            .intensity = 1000,
            .variance = 1600,
            .fitted = 990,
            .fitted_variance = 900,
            .background = 1.5F,
            .partiality = 1,
            .lorentz = 8,
            .polarization = 0.5F};
}

inline ResultPtr result_of(uint64_t id, const LayoutPtr& layout, std::vector<Value> values,
                           std::vector<Reflection> reflections = {}) {
    return std::make_shared<const FrameResult>(FrameResult{
        .frame_id = id, .layout = layout, .values = std::move(values), .reflections = std::move(reflections)});
}

}  // namespace beambroker::test

#pragma once

#include <variant>

#include "analysis/stage.hpp"
#include "core/pixels.hpp"

/// How one process has another analyse frames with its plans. It numbers each `job`, each `group` of jobs that are
/// given up together, and each `object` that is shared.
namespace beambroker::link {

// Each object is shared once, before its first use. Object 0 is none.
struct ShareMap {
    uint64_t object;
    PixelMap map;
};
struct ShareSettings {
    uint64_t object;
    std::string json;
    int64_t version;
    std::vector<uint64_t> maps;
    std::optional<GeometryFile> geometry;
};
struct ShareMask {
    uint64_t object;
    size_t pixels;
    Bytes compressed;
};
struct ShareNumbers {
    uint64_t object;
    std::vector<float> values;
};
/// The objects that are a calibration's arrays.
struct CalibrationArrays {
    uint64_t gain = 0;
    uint64_t pedestal = 0;
};
struct SharePlan {
    uint64_t object;
    uint64_t settings;
    uint64_t mask;
    CalibrationArrays calibration;
    StageInputs other_inputs;
};
struct ShareInput {
    uint64_t object;
    std::string type;  ///< as its StageKind has it
    Bytes encoded;
};
struct Forget {
    uint64_t object;
};

using Sharing = std::variant<ShareMap, ShareSettings, ShareMask, ShareNumbers, SharePlan, ShareInput, Forget>;

/// Where the tracker has put a frame that another rank has.
struct Placement {
    uint64_t ticket = 0;
    SeriesKey series;
    uint64_t id = 0;
    std::vector<std::string> channels;
    Encoding encoding = Encoding::raw;

    static Placement of(const Frame& proxied);
};

/// From rank 0's analysis process to another rank.
namespace to_workers {

/// All that was shared and asked for before is void.
struct StartOver {
    uint64_t first_job;
};
struct Analyse {
    uint64_t job;
    uint64_t group;
    Placement placement;
    bool saved;
    uint64_t plan;
    std::vector<uint64_t> inputs;
};
struct GiveUp {
    uint64_t group;
};
/// Rank 0 has handed on the oldest result that it had not.
struct Taken {};
struct Gather {
    uint64_t input;
};

}  // namespace to_workers

using ToWorkers = std::variant<Sharing, to_workers::StartOver, to_workers::Analyse, to_workers::GiveUp,
                               to_workers::Taken, to_workers::Gather>;

struct Result {
    uint64_t job;
    FrameResult result;  ///< its layout stays behind
    bool has_layout;
};
struct Gathered {
    Bytes sums;  ///< empty if they are lost
};
struct Refused {
    uint64_t job;
};

using FromWorkers = std::variant<Result, Gathered, Refused>;

}  // namespace beambroker::link

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>

#include "analysis/shared_tables.hpp"
#include "config/settings.hpp"
#include "core/non_copyable.hpp"
#include "core/pixels.hpp"
#include "core/results.hpp"
#include "core/series.hpp"
#include "gpu/device.hpp"

/// A stage is a class that holds what is fixed for a series, and is shared by all workers. It has:
///
///     static constexpr const char* name;                  // in column names
///     static constexpr const char* title;                 // in messages
///     static bool wanted(const Settings&);
///     explicit Stage(const StageSetup&);                  // quick; declares its columns, or throws Withheld
///     std::unique_ptr<Engine> cpu_engine() const;         // in x_cpu.cpp
///     std::unique_ptr<Engine> gpu_engine(const gpu::Stream&) const;  // in x_gpu.cu
///
/// StageKind lists what else it may have. Large tables are Lazy, built by the first engine, and shared through
/// StageSetup.
namespace beambroker {

namespace fft {
class Selector;
}

/// The series lacks something without which the stage's results would be wrong. The message says what.
class Withheld : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The ends of the profile's axis, in its unit.
struct RadialRange {
    double from = 0;
    double to = 0;

    bool operator==(const RadialRange&) const = default;
};

/// All that the analysis of a series depends on.
struct StageInputs {
    SettingsPtr settings;
    uint32_t width = 0;
    uint32_t height = 0;
    Geometry geometry;
    PixelLimits limits;
    SharedArray<uint32_t> mask;  ///< or null
    Motion motion = Motion::stills;
    std::optional<RadialRange> kept_range;  ///< from earlier in the series, for the ends that the settings leave open
    bool floats = false;                    ///< the pixels are float32
    std::optional<jungfrau::Calibration> calibration;  ///< if they are raw words

    size_t pixel_count() const { return size_t{width} * height; }
    void require_geometry() const {
        if (const auto defect = geometry.defect()) throw Withheld{*defect};
    }

    bool operator==(const StageInputs&) const = default;
};

/// What a stage is built from. The layout and the tables hold those of the stages before it.
struct StageSetup {
    const StageInputs& inputs;
    ResultLayout& layout;
    SharedTables& tables;
    const SharedTables* previous_tables;
    std::vector<std::string>& warnings;  ///< for a stage that withholds only a part

    /// A struct of the analysis' settings.
    template <class Group>
    const Group& settings() const {
        return inputs.settings->analysis.get<Group>();
    }

    template <class Table>
    std::shared_ptr<const Table> share(const typename Table::Key& key) const {
        return tables.add<Table>(key, previous_tables);
    }
};

/// A decoded frame, in host memory for CPU engines and in device memory for GPU engines. After the first stage, a
/// pixel is valid exactly when `range.contains` it. Floats come as they were decoded, with no mask applied.
struct Image {
    void* pixels;
    PixelType type;
    uint32_t width;
    uint32_t height;
    PixelRange range;

    BB_HOST_DEVICE uint32_t pixel_count() const { return width * height; }

    template <class Bits>
    BB_HOST_DEVICE Bits* as() const {
        return static_cast<Bits*>(pixels);
    }
};

/// A pixel is strong if its value is above that of its cell. They are in the same memory as the image.
struct RingThresholds {
    const uint16_t* cell = nullptr;  ///< per pixel
    const uint32_t* of_cell = nullptr;
    const uint32_t* lowest_inverted = nullptr;
};

/// The mean corrected intensity of one bin.
struct RingLevel {
    double mean = 0;
    double error = 0;
    uint64_t pixels = 0;
};

/// What a series' analysis hands to its stage with frames. Another rank gets a copy once, by `encode` and the type's
/// `static std::shared_ptr<StageInput> decode(ByteSpan)`.
class StageInput : public Interface {
public:
    virtual Bytes encode() const = 0;
    /// Whether the stage adds frames to it, and so must run exactly once for each.
    virtual bool accumulates() const { return false; }
    /// What has been added to this copy, for `Executor::gather`.
    virtual Bytes sums() const { return {}; }
};

using StageInputPtr = std::shared_ptr<StageInput>;

/// An input that is only read, and is its bytes.
template <class T>
struct ConstantInput final : StageInput {
    explicit ConstantInput(const T& given) : value{given} {}

    Bytes encode() const override { return bytes_of_value(value); }
    static StageInputPtr decode(ByteSpan bytes) { return std::make_shared<ConstantInput>(value_of_bytes<T>(bytes)); }

    const T value;
};

/// What a series hands to the stages with one frame.
struct FrameContext {
    const fft::Selector* fft = nullptr;  ///< without it, the host does the transforms
    std::vector<StageInputPtr> inputs;

    /// Or null.
    template <class Input>
    Input* find() const {
        for (const StageInputPtr& input : inputs) {
            if (auto* found = dynamic_cast<Input*>(input.get())) return found;
        }
        return nullptr;
    }
};

struct SpotSums;

/// One frame on its way through the stages, with what they hand on to later ones.
struct FrameWork {
    Image image;
    FrameContext context;
    RingThresholds thresholds;          ///< set when the profile's engine runs
    std::vector<RingLevel> profile;     ///< set when it collects
    std::vector<RingLevel> background;  ///< likewise, if it has clipped the spots away
    std::span<const SpotSums> spots;    ///< all that were labelled, which may be more than are reported
    const float* electrons = nullptr;   ///< set when the noise correction runs; in the same memory as the image
    gpu::Handover* handover = nullptr;  ///< while GPU engines run
    FrameResult result;
};

/// One stage's working memory and code, for one worker and one kind of processor.
class Engine : public Interface {
public:
    /// For each frame, before any work on it. A GPU engine may leave in pinned memory what differs between frames.
    virtual void prepare(const Frame& /*frame*/) {}
    /// Does the work, or on the GPU queues it. There it is called once, to record a graph, for all frames of one pixel
    /// type that have no input that accumulates: it must queue the same for each, and neither wait nor allocate.
    virtual void run(FrameWork& work) = 0;
    /// Fills in the stage's columns. It is called, in the stages' order, once the work of all is done.
    /// Work that depends on what the host makes of earlier results is done here, and may use the stream and wait.
    virtual void collect(FrameWork& work) = 0;
};

}  // namespace beambroker

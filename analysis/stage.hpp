#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>

#include "config/settings.hpp"
#include "core/pixels.hpp"
#include "core/results.hpp"
#include "core/series.hpp"

/// A stage is a class that holds what is fixed for a series, and is shared by all workers. It has:
///
///     static constexpr const char* name;                  // in column names
///     static constexpr const char* title;                 // in messages
///     static bool wanted(const AnalysisSettings&);
///     Stage(const StageInputs&, ResultLayout&);           // quick; declares its columns, or throws Withheld
///     std::unique_ptr<Engine> cpu_engine() const;         // in x_cpu.cpp
///     std::unique_ptr<Engine> gpu_engine(const gpu::Stream&) const;  // in x_gpu.cu
///
/// Large tables are Lazy members, built by the first engine. stages.hpp lists the stages.
namespace beambroker {

namespace gpu {
class Stream;
}

/// All that the analysis of a series depends on.
struct StageInputs {
    SettingsPtr settings;
    uint32_t width = 0;
    uint32_t height = 0;
    Geometry geometry;
    PixelLimits limits;
    SharedArray<uint32_t> mask;  ///< or null

    size_t pixel_count() const { return size_t{width} * height; }
};

/// The series lacks something without which the stage's results would be wrong. The message says what.
class Withheld : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A decoded frame, in host memory for CPU engines and in device memory for GPU engines. After the first stage, a
/// pixel is valid exactly when `range.contains` it.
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

/// One stage's working memory and code, for one worker and one kind of processor.
class Engine {
public:
    Engine() = default;
    virtual ~Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    /// Does the work, or on the GPU queues it.
    virtual void run(const Image& image) = 0;
    /// Fills in the stage's columns. It is called once the work of all stages is done.
    virtual void collect(FrameResult& result) = 0;
};

}  // namespace beambroker

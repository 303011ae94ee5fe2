#pragma once

#include <random>
#include <string>
#include <vector>

#include "analysis/pipeline.hpp"
#include "analysis/settings.hpp"
#include "core/file.hpp"

namespace beambroker::test {

inline constexpr std::array all_pixel_types{PixelType::uint8, PixelType::uint16, PixelType::uint32,
                                            PixelType::int8,  PixelType::int16,  PixelType::int32};

/// An image as plain numbers.
struct Picture {
    uint32_t width;
    uint32_t height;
    PixelType type;
    std::vector<int64_t> values;

    Picture(uint32_t columns, uint32_t rows, PixelType pixel_type, int64_t fill = 0)
        : width{columns}, height{rows}, type{pixel_type}, values(size_t{columns} * rows, fill) {}

    int64_t& at(size_t x, size_t y) { return values.at(y * width + x); }
    int64_t at(size_t x, size_t y) const { return values.at(y * width + x); }
    Bytes bytes() const;
    Frame frame(uint64_t id = 0, Encoding encoding = Encoding::bslz4) const;
    /// An upright detector of this size, with the beam off its middle.
    SeriesHeader header() const;

    /// Where a pixel's centre is on that detector, by the textbook formulas.
    struct Place {
        double two_theta_rad;
        double azimuth_rad;
        double q_inv_A;
        double weight;  ///< solid angle times polarisation, for a factor of 0.99
    };
    Place place_of(size_t pixel) const;
};

/// Poisson noise with bright 3 x 3 blobs, held within the type's valid range.
Picture noisy_picture(uint32_t width, uint32_t height, PixelType type, double background, unsigned seed);

/// `maps` stand for the files that the settings name.
SettingsPtr settings_with(const std::vector<std::string>& assignments, const std::vector<PixelMap>& maps = {});

/// A pipeline for one series, on the engines that this test program is for.
class Analyser {
public:
    explicit Analyser(const SeriesHeader& header, const std::vector<std::string>& assignments = {});
    Analyser(SeriesHeader header, const SettingsPtr& settings);

    /// Throws unless those engines analysed the frame. On the GPU, the CPU's result must also be the same.
    void analyse(const Frame& frame);

    template <class T>
    const T& get(std::string_view column) const {
        return std::get<T>(result.values.at(plan->layout->find(column)));
    }
    int64_t number(std::string_view column) const { return get<int64_t>(column); }
    const std::vector<float>& floats(std::string_view column) const { return get<std::vector<float>>(column); }

    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    PlanPtr plan;
    Pipeline pipeline;
    FrameResult result;
};

/// A new directory that is removed with all in it.
class Scratch {
public:
    Scratch();
    ~Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    const Path& path() const { return path_; }
    std::string write(const std::string& name, std::string_view contents) const;

private:
    Path path_;
};

}  // namespace beambroker::test

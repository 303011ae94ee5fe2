#include "app/simulator/raw_modules.hpp"

#include <array>

#include "app/simulator/detector.hpp"
#include "core/error.hpp"

namespace beambroker::simulator {
namespace {

constexpr std::array usual_gain_ADU_per_keV{41.0F, -1.439F, -0.1145F};
constexpr std::array usual_pedestal_ADU{3000.0F, 14500.0F, 15000.0F};
constexpr std::array noise_ADU{10.0F, 5.0F, 4.0F};
/// A pixel switches to the next gain before its reading leaves this range.
constexpr float least_reading = 1500;
constexpr float greatest_in_g0 = 13000;

SharedArray<float> scattered_about(const std::array<float, jungfrau::gains>& usual, float share, size_t pixels,
                                   Random& random) {
    std::uniform_real_distribution<float> factor{1 - share, 1 + share};
    std::vector<float> planes(jungfrau::gains * pixels);
    for (size_t i = 0; i < planes.size(); ++i) planes[i] = usual.at(i / pixels) * factor(random);
    return beambroker::share(std::move(planes));
}

/// Nearly normal, as the sum of four uniform numbers is.
float deviate(uint64_t bits) {
    const uint64_t sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    return (static_cast<float>(sum) / 0x1p16F - 2) * std::numbers::sqrt3_v<float>;
}

}  // namespace

class RawModules::DarkRun final : public FrameSource {
public:
    DarkRun(const RawModules& modules, uint64_t frames_of_each) : modules_{modules}, frames_of_each_{frames_of_each} {
        header_.frame_count = jungfrau::gains * frames_of_each;
    }

    const SeriesHeader& header() const override { return header_; }

    Frame read(uint64_t id) override {
        const auto gain = static_cast<uint32_t>(id / frames_of_each_);
        Frame frame = modules_.expose(nullptr, gain, ~id);
        if (gain > 0) frame.user_data_json = fmt::format(R"({{"forced_gain": {}}})", gain);
        return frame;
    }

private:
    const RawModules& modules_;
    uint64_t frames_of_each_;
    SeriesHeader header_ = modules_.header();
};

RawModules::RawModules(std::shared_ptr<FrameSource> photons)
    : photons_{std::move(photons)}, header_{photons_->header()} {
    if (header_.values != PixelValues::photons) fail("raw modules need a JUNGFRAU, such as --detector JF1M");
    Random random{header_.height};
    header_.values = PixelValues::raw_words;
    header_.calibration = {scattered_about(usual_gain_ADU_per_keV, 0.05F, header_.pixel_count(), random),
                           scattered_about(usual_pedestal_ADU, 0.04F, header_.pixel_count(), random),
                           1e-3 * hc_eV_A / header_.geometry.wavelength_A};
}

Frame RawModules::expose(const uint16_t* photons, uint32_t least_gain, uint64_t seed) const {
    const jungfrau::Tables tables = header_.calibration.tables();
    Random random{seed};
    std::vector<uint16_t> words(tables.pixels, jungfrau::saturated_word);
    for (size_t pixel = 0; pixel < words.size(); ++pixel) {
        const auto x = static_cast<uint32_t>(pixel % jungfrau::module_width);
        const auto y = static_cast<uint32_t>(pixel / jungfrau::module_width);
        const int area = (jungfrau::is_double_pixel(x, 0) ? 2 : 1) * (jungfrau::is_double_pixel(0, y) ? 2 : 1);
        const float energy_keV = photons != nullptr ? static_cast<float>(area * photons[pixel]) * tables.energy_keV : 0;
        const float noise = deviate(random());
        for (uint32_t gain = least_gain; gain < jungfrau::gains; ++gain) {
            const size_t place = gain * tables.pixels + pixel;
            const float reading =
                tables.pedestal_ADU[place] + energy_keV * tables.gain_ADU_per_keV[place] + noise * noise_ADU.at(gain);
            if (reading < (gain == 2 ? 1 : least_reading) || (gain == 0 && reading > greatest_in_g0)) continue;
            words[pixel] =
                static_cast<uint16_t>((gain == 2 ? 3 : gain) << 14 | static_cast<uint32_t>(std::lround(reading)));
            break;
        }
    }
    return {.images = {encode_image(bytes_of(words), header_.width, header_.height, PixelType::uint16, Encoding::raw)}};
}

Frame RawModules::read(uint64_t id) {
    const EncodedImage image = photons_->read(id).images.front();
    std::vector<uint16_t> photons(image.pixel_count());
    ChunkDecoder{}.decode(image.chunk.view, image.format(), writable_bytes_of(photons).data());
    return expose(photons.data(), 0, id);
}

std::unique_ptr<FrameSource> RawModules::dark_run(uint64_t frames_of_each) const {
    return std::make_unique<DarkRun>(*this, frames_of_each);
}

void RawModules::write_gain_files(const Path& directory) const {
    make_directory(directory);
    const jungfrau::Tables tables = header_.calibration.tables();
    for (size_t module = 0; module < tables.pixels / jungfrau::module_pixels; ++module) {
        std::vector<double> planes;
        for (size_t gain = 0; gain < jungfrau::gains; ++gain) {
            const float* const first =
                tables.gain_ADU_per_keV + gain * tables.pixels + module * jungfrau::module_pixels;
            planes.insert(planes.end(), first, first + jungfrau::module_pixels);
        }
        replace_file(directory / fmt::format("gain_{}.bin", module), bytes_of(planes));
    }
}

}  // namespace beambroker::simulator

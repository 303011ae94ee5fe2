#include "tests/support/frames.hpp"

#include <algorithm>
#include <cstdlib>

#include "config/load.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "tests/support/session.hpp"
#include "tests/support/techniques.hpp"

namespace beambroker::test {

Bytes Picture::bytes() const {
    Bytes out;
    for (const int64_t value : values) {
        for (size_t byte = 0; byte < bytes_per_pixel(type); ++byte)
            out.push_back(static_cast<uint8_t>(value >> (8 * byte)));
    }
    return out;
}

Frame Picture::frame(uint64_t id, Encoding encoding) const {
    Frame made;
    made.series = header().key;
    made.id = id;
    made.message = {{SharedBytes::from(encode_chunk(bytes(), encoding, bytes_per_pixel(type)))}};
    made.images.push_back({"threshold_1", width, height, type, encoding, made.message.parts.front()});
    return made;
}

SeriesHeader Picture::header() const {
    SeriesHeader made;
    made.key = {7, "test"};
    made.width = width;
    made.height = height;
    made.channels.push_back({"threshold_1"});
    made.geometry.wavelength_A = 1;
    made.geometry.pixel_x_m = made.geometry.pixel_y_m = 172e-6;
    made.geometry.place({0.4 * width + 0.3, 0.55 * height + 0.1}, 0.05);
    return made;
}

Picture::Place Picture::place_of(size_t pixel) const {
    const size_t row = pixel / width;
    const double across = (static_cast<double>(pixel % width) + 0.5 - (0.4 * width + 0.3)) * 172e-6;
    const double down = (static_cast<double>(row) + 0.5 - (0.55 * height + 0.1)) * 172e-6;
    const double two_theta = std::atan2(std::hypot(across, down), 0.05);
    const double azimuth = std::atan2(down, across);
    const double polarisation =
        0.5 * (1 + std::pow(std::cos(two_theta), 2) - 0.99 * std::cos(2 * azimuth) * std::pow(std::sin(two_theta), 2));
    return {two_theta, azimuth, 4 * std::numbers::pi * std::sin(two_theta / 2),
            std::pow(std::cos(two_theta), 3) * polarisation};
}

Picture noisy_picture(uint32_t width, uint32_t height, PixelType type, double background, unsigned seed) {
    std::mt19937 random{seed};
    std::poisson_distribution<int64_t> noise{background};
    Picture picture{width, height, type};
    for (int64_t& value : picture.values) value = noise(random);
    for (size_t blob = 0; blob <= picture.values.size() / 400; ++blob) {
        const size_t x = random() % width;
        const size_t y = random() % height;
        const auto strength = static_cast<uint64_t>(3 + 12 * std::sqrt(background + 1)) << (random() % 8 == 0 ? 9 : 0);
        for (size_t i = 0; i < 9; ++i) {
            if (x + i % 3 < width && y + i / 3 < height)
                picture.at(x + i % 3, y + i / 3) += static_cast<int64_t>(random() % strength);
        }
    }
    const int64_t high = PixelRange::of(type, {}).high;
    for (int64_t& value : picture.values) value = std::min(value, high);
    return picture;
}

SettingsPtr settings_with(const std::vector<std::string>& assignments, const std::vector<PixelMap>& maps) {
    const auto read_map = [&](const std::string& source) {
        const auto found = std::ranges::find(maps, source, &PixelMap::source);
        if (found == maps.end()) fail("there is no {}", source);
        return *found;
    };
    return load_settings({.assignments = assignments, .read_map = read_map, .declarations = all_techniques()});
}

Analyser::Analyser(const SeriesHeader& header, const std::vector<std::string>& assignments)
    : Analyser{header, settings_with(assignments)} {}

Analyser::Analyser(SeriesHeader header, const SettingsPtr& settings) : pipeline{engines_on_gpu(), fallbacks} {
    apply_overrides(*settings, header);
    merge_mask(*settings, header);
    plan = make_plan(settings, header);
}

void Analyser::analyse(const Frame& frame) {
    result = pipeline.analyse(plan, frame);
    if (result.outcome != Outcome::analysed) fail("not analysed: {}", result.error);
    if (!engines_on_gpu()) return;
    if (number("on_gpu") != 1 || !problems.summary().lines.empty()) fail("the GPU fell back");
    if (!same_results(*plan, result, Pipeline{false, fallbacks}.analyse(plan, frame))) fail("GPU and CPU differ");
}

Scratch::Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "beambroker-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail("cannot create {}", name);
    path_ = name;
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, std::string_view contents) const {
    replace_file(path_ / name, bytes_of(contents));
    return path_ / name;
}

}  // namespace beambroker::test

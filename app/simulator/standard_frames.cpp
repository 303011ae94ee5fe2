#include "app/simulator/standard_frames.hpp"

namespace beambroker::simulator {

StandardFrames::StandardFrames(const std::string& detector, double background_counts, uint64_t frames)
    : header_{describe_detector(detector, PixelType::uint16)},
      exposer_{header_, std::vector<float>(header_.pixel_count(), static_cast<float>(background_counts)), 1.0} {
    header_.frame_count = frames;
    header_.channels.front().mask = nullptr;
}

Frame StandardFrames::read(uint64_t id) {
    Random random{id};
    std::uniform_real_distribution<double> share;
    std::exponential_distribution<double> counts{1.0 / 300};
    std::vector<PlantedSpot> spots(1000 * header_.pixel_count() / (size_t{4148} * 4362));
    for (PlantedSpot& spot : spots)
        spot = {share(random) * header_.width, share(random) * header_.height, counts(random)};
    return {.images = {exposer_.expose(spots, random, Encoding::bslz4)}};
}

}  // namespace beambroker::simulator

#include "analysis/beam/sums.hpp"

#include "core/error.hpp"

namespace beambroker::beam {

void Sums::merge(Sums other) {
    if (frames == 0 && (other.frames > 0 || width == 0)) {
        *this = std::move(other);
        return;
    }
    if (other.frames == 0) return;
    if (other.width != width || other.height != height || other.pixels.size() != pixels.size()) {
        fail("sums of {} x {} pixels cannot be merged with sums of {} x {}", other.width, other.height, width, height);
    }
    frames += other.frames;
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] += other.pixels[i];
}

}  // namespace beambroker::beam

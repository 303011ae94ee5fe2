#include "analysis/spots/resolution_mask.hpp"

#include <limits>

namespace beambroker {

const std::vector<uint32_t>& ResolutionMask::on_host() const {
    return words_.get([&] {
        const double q_min = key_.d_max_A ? reciprocal_of(*key_.d_max_A) : 0;
        const double q_max = key_.d_min_A ? reciprocal_of(*key_.d_min_A) : std::numeric_limits<double>::max();
        std::vector<uint32_t> words((size_t{key_.width} * key_.height + 31) / 32);
        for (const Run& run : Region{.q_inv_A = {{q_min, q_max}}}.runs(key_.width, key_.height, key_.geometry)) {
            const uint32_t first = run.y * key_.width + run.x;
            for (uint32_t pixel = first; pixel < first + run.length; ++pixel) words[pixel / 32] |= 1U << (pixel % 32);
        }
        return words;
    });
}

}  // namespace beambroker

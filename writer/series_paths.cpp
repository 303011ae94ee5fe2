#include "writer/series_paths.hpp"

#include <fmt/core.h>

namespace beambroker {

std::string SeriesPaths::data_link(uint64_t index) {
    return fmt::format("data_{:06}", index + 1);
}

}  // namespace beambroker

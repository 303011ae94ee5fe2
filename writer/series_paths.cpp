#include "writer/series_paths.hpp"

#include <fmt/core.h>

namespace beambroker {

std::string SeriesPaths::data_link(uint64_t index) {
    return fmt::format("data_{:06}", index + 1);
}

std::string SeriesPaths::stem(uint64_t index) const {
    return rank ? fmt::format("_part_{:06}{}", index + 1, rank_suffix()) : '_' + data_link(index);
}

SeriesPaths SeriesPaths::part(size_t of_rank, size_t ranks) const {
    return {directory, name, access, ranks > 1 ? std::optional{of_rank} : std::nullopt};
}

}  // namespace beambroker

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace beambroker {

/// What one of a series' numbered data files says of itself.
struct StackPart {
    std::optional<uint64_t> rows;          ///< empty if it cannot be opened
    std::optional<uint64_t> first_number;  ///< of its first frame, usually counted from 1
};

struct StackPlace {
    uint64_t first_id = 0;
    uint64_t rows = 0;  ///< of a file that cannot be opened, those that it should have had
};

/// Where each file's frames belong in the series, also if files before it are short or absent. At least one has
/// `rows`. `announced_frames` is 0 if unknown.
std::vector<StackPlace> place_parts(const std::vector<StackPart>& parts, uint64_t announced_frames);

}  // namespace beambroker

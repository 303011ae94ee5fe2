#pragma once

#include <algorithm>
#include <vector>

namespace beambroker {

/// Of an even number of values, the upper of the middle two. There is at least one, and they are reordered.
template <class T>
T median(std::vector<T>& values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

}  // namespace beambroker

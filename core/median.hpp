#pragma once

#include <algorithm>
#include <vector>

namespace beambroker {

/// Of an even number of values, the upper of the middle two. There is at least one, and they are reordered.
template <class T>
T median(std::vector<T>& values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    auto first = values.begin();
    auto last = values.end();
    // Most of the way is gone without the branches that the library mispredicts. It is left what makes no headway.
    for (int rounds = 12; rounds > 0 && last - first > 12; --rounds) {
        const T pivot = std::max(std::min(*first, *middle), std::min(std::max(*first, *middle), last[-1]));
        auto split = first;
        for (auto next = first; next != last; ++next) {
            const bool less = *next < pivot;
            std::iter_swap(next, split);
            split += less ? 1 : 0;
        }
        if (split == first) break;
        (split <= middle ? first : last) = split;
    }
    std::nth_element(first, middle, last);
    return *middle;
}

}  // namespace beambroker

#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace beambroker {

/// Sorts by `key_of`, for keys that are spread out. Items are first dealt into as many buckets as there are items,
/// which leaves little to compare. `bucket_of` must be below that number, and must not fall as the key rises.
template <class T, class BucketOf, class KeyOf>
void bucket_sort(std::span<T> items, const BucketOf& bucket_of, const KeyOf& key_of) {
    const std::vector<T> unsorted{items.begin(), items.end()};
    std::vector<uint32_t> ends(items.size() + 1);
    for (const T& item : unsorted) ++ends[bucket_of(item) + 1];
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    for (const T& item : unsorted) items[ends[bucket_of(item)]++] = item;
    for (uint32_t first = 0; const uint32_t end : ends) {
        if (end - first > 1) std::ranges::sort(items.subspan(first, end - first), {}, key_of);
        first = end;
    }
}

}  // namespace beambroker

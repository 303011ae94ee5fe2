#include "core/range_set.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"

namespace beambroker {

bool RangeSet::contains(uint64_t id) const {
    const auto after = runs_.upper_bound(id);
    return after != runs_.begin() && std::prev(after)->second >= id;
}

bool RangeSet::insert(uint64_t id) {
    if (contains(id)) return false;
    auto after = runs_.upper_bound(id);
    uint64_t last = id;
    if (after != runs_.end() && after->first == id + 1) {
        last = after->second;
        after = runs_.erase(after);
    }
    if (after != runs_.begin() && std::prev(after)->second + 1 == id) {
        std::prev(after)->second = last;
    } else {
        runs_.emplace_hint(after, id, last);
    }
    ++size_;
    return true;
}

RangeSet::RangeSet(const std::vector<Range>& ranges) {
    for (const auto& [first, last] : unite({}, ranges)) {
        runs_.emplace(first, last);
        size_ += last - first + 1;
    }
}

bool RangeSet::erase(uint64_t id) {
    if (!contains(id)) return false;
    const auto run = std::prev(runs_.upper_bound(id));
    if (run->second > id) runs_.emplace(id + 1, run->second);
    if (run->first < id) {
        run->second = id - 1;
    } else {
        runs_.erase(run);
    }
    --size_;
    return true;
}

std::vector<Range> RangeSet::ranges() const {
    std::vector<Range> all;
    all.reserve(runs_.size());
    for (const auto& [first, last] : runs_) all.push_back({first, last});
    return all;
}

std::vector<Range> RangeSet::gaps(uint64_t end) const {
    std::vector<Range> found;
    uint64_t next = 0;
    for (const auto& [first, last] : runs_) {
        if (first >= end) break;
        if (first > next) found.push_back({next, first - 1});
        next = last + 1;
    }
    if (next < end) found.push_back({next, end - 1});
    return found;
}

std::vector<Range> unite(std::vector<Range> some, const std::vector<Range>& others) {
    some.insert(some.end(), others.begin(), others.end());
    std::ranges::sort(some, {}, &Range::first);
    std::vector<Range> united;
    for (const Range& range : some) {
        if (!united.empty() && range.first <= united.back().last + 1) {
            united.back().last = std::max(united.back().last, range.last);
        } else {
            united.push_back(range);
        }
    }
    return united;
}

std::string format_ranges(const std::vector<Range>& ranges) {
    constexpr size_t shown = 8;
    std::vector<std::string> parts;
    for (size_t i = 0; i < std::min(shown, ranges.size()); ++i) {
        const auto [first, last] = ranges[i];
        parts.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
    }
    if (ranges.size() > shown) parts.push_back(fmt::format("and {} more ranges", ranges.size() - shown));
    return join(parts, ", ");
}

}  // namespace beambroker

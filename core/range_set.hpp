#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace beambroker {

/// Frame ids from `first` to `last`, both included.
struct Range {
    uint64_t first;
    uint64_t last;

    bool operator==(const Range&) const = default;
};

/// A set of frame ids, whose memory follows the number of gaps rather than of frames.
class RangeSet {
public:
    RangeSet() = default;
    explicit RangeSet(const std::vector<Range>& ranges);

    /// False if the id was there already.
    bool insert(uint64_t id);
    /// False if it was not there.
    bool erase(uint64_t id);
    /// The least id. The set must have one.
    uint64_t front() const { return runs_.begin()->first; }
    bool contains(uint64_t id) const;
    uint64_t size() const { return size_; }
    /// One past the greatest id.
    uint64_t end() const { return runs_.empty() ? 0 : runs_.rbegin()->second + 1; }
    std::vector<Range> ranges() const;
    /// The ids below `end` that are not in the set.
    std::vector<Range> gaps(uint64_t end) const;

private:
    std::map<uint64_t, uint64_t> runs_;  // first to last
    uint64_t size_ = 0;
};

/// The ids that are in either list, as sorted ranges that do not touch.
std::vector<Range> unite(std::vector<Range> some, const std::vector<Range>& others);

/// "6, 10-19", cut short when there are many.
std::string format_ranges(const std::vector<Range>& ranges);

}  // namespace beambroker

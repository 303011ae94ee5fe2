#pragma once

#include <utility>

#include "analysis/crystallography/merge/measurements.hpp"

namespace beambroker::merging {

/// Spreads reflections evenly and repeatably over all 64 bits. No two have the same, and only 0 0 0 has 0.
constexpr uint64_t hash_of(const Indices& indices) {
    auto bits = static_cast<uint64_t>((int64_t{indices[0]} * (1 << 21) + indices[1]) * (1 << 21) + indices[2]);
    bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 29) * 0xD6E8FEB86659FD93U;
    return bits ^ bits >> 32;
}

/// Numbers reflections as they come. It is several times as quick as std::unordered_map, for millions of look-ups.
class IndexMap {
public:
    size_t size() const { return size_; }

    std::optional<uint32_t> find(const Indices& indices) const {
        const Slot& slot = slots_[place_of(hash_of(indices))];
        return slot.hash != 0 ? std::optional{slot.number} : std::nullopt;
    }

    /// A new one gets the next number.
    uint32_t number_of(const Indices& indices) {
        if (2 * size_ >= slots_.size()) {
            for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
                if (old.hash != 0) slots_[place_of(old.hash)] = old;
            }
        }
        const uint64_t hash = hash_of(indices);
        Slot& slot = slots_[place_of(hash)];
        if (slot.hash == 0) slot = {hash, static_cast<uint32_t>(size_++)};
        return slot.number;
    }

private:
    struct Slot {
        uint64_t hash = 0;
        uint32_t number = 0;
    };

    size_t place_of(uint64_t hash) const {
        size_t place = hash & (slots_.size() - 1);
        while (slots_[place].hash != 0 && slots_[place].hash != hash) place = (place + 1) & (slots_.size() - 1);
        return place;
    }

    std::vector<Slot> slots_ = std::vector<Slot>(1024);
    size_t size_ = 0;
};

}  // namespace beambroker::merging

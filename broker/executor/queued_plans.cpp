#include "broker/executor/queued_plans.hpp"

namespace beambroker {
namespace {

/// Two series can be open at once, and one change must never cost a result.
constexpr size_t plans_always_kept = 2;

/// The bytes of each of its arrays that grow with the detector, by an address that plans which share it agree on.
std::map<const void*, size_t> pixel_arrays_of(const Plan& plan) {
    const size_t pixels = plan.inputs.pixel_count();
    std::map<const void*, size_t> arrays{{&plan, pixels / 4}};  // a bit for the mask, and one for the resolution
    if (plan.inputs.mask) arrays[plan.inputs.mask.get()] = pixels * sizeof(uint32_t);
    for (const auto& [table, bytes] : plan.tables.bytes_per_pixel()) arrays[table] = pixels * bytes;
    for (const NamedMap& named : plan.inputs.settings->maps)
        arrays[named.map.get()] = bytes_of(named.map->values).size();
    return arrays;
}

}  // namespace

QueuedPlans::Place QueuedPlans::enter(const PlanPtr& plan) {
    const std::lock_guard lock{mutex_};
    for (size_t i = 0; i < std::min(entries_.size(), plans_always_kept); ++i) {
        if (Place place = entries_[i].lock(); place && place->plan == plan) return place;
    }
    auto place = std::make_shared<Entry>();
    place->plan = plan;
    std::erase_if(entries_, [](const std::weak_ptr<Entry>& entry) { return entry.expired(); });
    entries_.push_front(place);
    if (entries_.size() > plans_always_kept) crowd_out_the_oldest();
    return place;
}

void QueuedPlans::crowd_out_the_oldest() {
    std::map<const void*, size_t> counted;
    size_t bytes = 0;
    size_t kept = 0;
    for (const std::weak_ptr<Entry>& entry : entries_) {
        const Place place = entry.lock();
        if (place && bytes <= capacity_bytes_) {
            for (const auto& array : pixel_arrays_of(*place->plan)) {
                if (counted.insert(array).second && kept >= plans_always_kept) bytes += array.second;
            }
        }
        if (bytes <= capacity_bytes_) {
            ++kept;
        } else if (place) {
            place->crowded_out = true;
        }
    }
    entries_.resize(kept);
}

}  // namespace beambroker

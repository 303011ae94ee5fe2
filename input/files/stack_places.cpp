#include "input/files/stack_places.hpp"

#include <algorithm>

namespace beambroker {
namespace {

/// How many frames the writer put into each file but the last.
uint64_t rows_per_file(const std::vector<StackPart>& parts, uint64_t announced_frames) {
    uint64_t longest_before_last = 0;
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
        longest_before_last = std::max(longest_before_last, parts[i].rows.value_or(0));
    }
    const uint64_t last = parts.back().rows.value_or(0);
    if (last <= longest_before_last) return longest_before_last;
    // None before the last is whole, so their length follows from the number announced.
    if (parts.size() == 1 || announced_frames <= last) return last;
    return std::max(last, (announced_frames - last) / (parts.size() - 1));
}

/// Each file begins where the one before it ends, which has at least `least_rows`.
std::vector<StackPlace> one_after_another(const std::vector<StackPart>& parts, uint64_t rows_if_absent,
                                          uint64_t least_rows) {
    std::vector<StackPlace> places;
    uint64_t id = 0;
    for (const StackPart& part : parts) {
        places.push_back({id, part.rows.value_or(rows_if_absent)});
        id += std::max(places.back().rows, least_rows);
    }
    return places;
}

/// The id after the last frame that some file has.
uint64_t end_of_held(const std::vector<StackPart>& parts, const std::vector<StackPlace>& places) {
    uint64_t end = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
        if (parts[i].rows > 0U) end = places[i].first_id + *parts[i].rows;
    }
    return end;
}

/// By the numbers that the files give their frames, of which `first_number` is id 0. Empty if that makes no sense.
std::vector<StackPlace> by_numbers(const std::vector<StackPart>& parts, uint64_t first_number, uint64_t usual_rows) {
    std::vector<StackPlace> places;
    uint64_t end = 0;
    uint64_t id = 0;
    for (const StackPart& part : parts) {
        if (part.rows > 0U) {
            if (!part.first_number || *part.first_number < first_number + end) return {};
            id = *part.first_number - first_number;
            end = id + *part.rows;
            for (auto place = places.rbegin(); place != places.rend() && place->first_id > id; ++place) {
                place->first_id = id;
            }
        }
        places.push_back({id, part.rows.value_or(usual_rows)});
        id += std::max(places.back().rows, usual_rows);
    }
    return places;
}

std::vector<StackPlace> choose_places(const std::vector<StackPart>& parts, uint64_t announced_frames) {
    const uint64_t usual_rows = rows_per_file(parts, announced_frames);
    std::vector<StackPlace> packed = one_after_another(parts, usual_rows, 0);
    uint64_t held = 0;
    for (const StackPart& part : parts) held += part.rows.value_or(0);
    if (held == announced_frames && held == end_of_held(parts, packed)) return one_after_another(parts, 0, 0);

    const auto fits = [&](const std::vector<StackPlace>& places) {
        return !places.empty() && (announced_frames == 0 || end_of_held(parts, places) <= announced_frames);
    };
    // A detector can be told to count from another number than 1.
    const auto first = std::ranges::find_if(parts, [](const StackPart& part) { return part.rows > 0U; });
    if (first != parts.end() && first->first_number) {
        const auto before = static_cast<uint64_t>(first - parts.begin()) * usual_rows;
        const uint64_t otherwise = *first->first_number - std::min(before, *first->first_number);
        for (const uint64_t number : {first == parts.begin() ? otherwise : 1, otherwise}) {
            if (std::vector<StackPlace> places = by_numbers(parts, number, usual_rows); fits(places)) return places;
        }
    }
    // Without a number announced, nothing says that a short file should have been longer.
    std::vector<StackPlace> even = one_after_another(parts, usual_rows, usual_rows);
    if (announced_frames > 0 && fits(even)) return even;
    const auto is_absent = [](const StackPart& part) { return !part.rows; };
    const auto absent = static_cast<uint64_t>(std::ranges::count_if(parts, is_absent));
    if (!fits(packed) && absent > 0 && announced_frames > held) {
        return one_after_another(parts, (announced_frames - held) / absent, 0);
    }
    return packed;
}

}  // namespace

std::vector<StackPlace> place_parts(const std::vector<StackPart>& parts, uint64_t announced_frames) {
    std::vector<StackPlace> places = choose_places(parts, announced_frames);
    if (end_of_held(parts, places) >= announced_frames) return places;
    // Files that are absent at the end do not reach past the number announced.
    for (StackPlace& place : places) {
        place.first_id = std::min(place.first_id, announced_frames);
        place.rows = std::min(place.rows, announced_frames - place.first_id);
    }
    return places;
}

}  // namespace beambroker

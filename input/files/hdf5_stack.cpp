#include "input/files/hdf5_stack.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/series.hpp"

namespace beambroker {
namespace {

std::optional<uint64_t> image_number(const h5::Reader& file, const std::string& path, const char* attribute) try {
    const std::vector<double> values = file.numbers_attribute(path, attribute);
    if (values.size() != 1 || !(values.front() >= 0 && values.front() < 0x1p53)) return std::nullopt;
    return static_cast<uint64_t>(values.front());
} catch (const Error&) {
    return std::nullopt;
}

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

/// Where each file's frames belong in the series, also if files before it are short or absent. At least one has
/// `rows`. `announced_frames` is 0 if unknown.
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

}  // namespace

FrameStack::FrameStack(const h5::Reader& file, Path directory, const std::vector<std::string>& datasets,
                       uint64_t announced_frames, PixelType convert_to)
    : file_{&file}, directory_{std::move(directory)}, convert_to_{convert_to} {
    for (const std::string& path : datasets) examine(parts_.emplace_back(StackPart{path}));
    if (shape_.channels == 0) throw Error{parts_.front().error};
    places_ = place_parts(parts_, announced_frames);
    if (frame_count() > max_frames_per_series) fail("a series has at most {} frames", max_frames_per_series);

    const std::optional<uint64_t> first = parts_.back().first_number;
    const std::optional<uint64_t> last = first ? image_number(file, datasets.back(), "image_nr_high") : std::nullopt;
    if (last && *last >= *first && announced_frames == 0) rows_meant_for_last_ = *last - *first + 1;
}

uint64_t FrameStack::announced_frames() const {
    return std::max(frame_count(), places_.back().first_id + rows_meant_for_last_);
}

void FrameStack::examine(StackPart& part) {
    try {
        const FrameDataset dataset{*file_, part.path, directory_, convert_to_};
        if (shape_.channels == 0) shape_ = dataset.shape();
        if (dataset.shape() != shape_) fail("the frames of {} differ in shape or type from those before", part.path);
        converts_ = converts_ || dataset.converts();
        has_doubles_ = has_doubles_ || dataset.has_doubles();
        part.rows = dataset.rows();
        part.dims = dataset.dims();
        part.first_number = image_number(*file_, part.path, "image_nr_low");
    } catch (const Error& error) {
        part.error = error.what();
    }
}

void FrameStack::add_to(FrameLinks& links, const Path& master, size_t first_channel) const {
    for (size_t i = 0; i < parts_.size(); ++i) {
        const StackPart& part = parts_[i];
        for (size_t channel = 0; channel < shape_.channels && part.rows > 0U; ++channel) {
            links.stacks.push_back({master,
                                    part.path,
                                    {part.dims.begin(), part.dims.end()},
                                    places_[i].first_id,
                                    first_channel + channel,
                                    channel});
        }
    }
}

uint64_t FrameStack::open_part_with(uint64_t id) {
    const auto after = std::ranges::upper_bound(places_, id, {}, &StackPlace::first_id);
    if (after == places_.begin()) fail("no data file holds the frame");
    const auto index = static_cast<size_t>(after - places_.begin() - 1);
    if (!parts_[index].error.empty()) throw Error{parts_[index].error};
    if (!open_ || open_index_ != index) {
        open_ = std::make_unique<FrameDataset>(*file_, parts_[index].path, directory_, convert_to_);
    }
    open_index_ = index;
    return id - places_[index].first_id;
}

ImageFetch FrameStack::locate(uint64_t id, size_t channel) {
    const uint64_t row = open_part_with(id);
    return open_->locate(row, channel);
}

std::optional<ChunkPlace> FrameStack::place_of(uint64_t id) {
    const uint64_t row = open_part_with(id);
    return open_->place_of(row);
}

}  // namespace beambroker

#include "input/negative_pixels.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/parallel.hpp"
#include "input/frame_source.hpp"

namespace beambroker {
namespace {

/// No detector has this many different marks.
constexpr size_t fewest_noise_values = 6;
constexpr double most_bad_share = 0.005;
constexpr uint32_t gap_bit = 1;

/// The negative pixels of one frame, leaving out those that are masked or never valid.
class Negatives {
public:
    Negatives() = default;
    Negatives(const NumberArray& frame, PixelType type, const SharedArray<uint32_t>& mask, size_t stripe_px = 24)
        : stripe_px_{stripe_px}, values_{frame.floats()}, in_stripe_(values_.size()) {
        const float no_data = is_float(type) ? -HUGE_VALF : static_cast<float>(PixelRange::of(type, {}).least);
        for (float& value : values_) value = value == no_data ? NAN : value;
        for (size_t i = 0; mask && i < values_.size(); ++i) {
            if (!is_masked(mask->at(i))) continue;
            any_masked_ = any_masked_ || values_[i] < 0;
            values_[i] = NAN;
        }
        any_ = std::ranges::any_of(values_, [](float value) { return value < 0; });
        if (!any_) return;
        find_stripes(frame.width, frame.height);
        count_scattered();
    }

    bool any() const { return any_; }
    bool any_masked() const { return any_masked_; }
    float value(size_t pixel) const { return values_[pixel]; }
    bool in_stripe(size_t pixel) const { return in_stripe_[pixel]; }

    bool has_many_values() const { return counts_.size() >= fewest_noise_values; }
    bool has_fractions() const {
        return std::ranges::any_of(counts_, [](const auto& count) { return count.first != std::floor(count.first); });
    }

    /// Whether they are more than bad pixels would be, and thin out from 0 downwards as the edge of faint noise does,
    /// or are spread over much of the frame.
    bool is_tail() const {
        if (share() > 0.2 && counts_.size() > 1) return true;
        return share() > most_bad_share && count_of(-1) >= count_of(-2) && 2 * count_of(-1) >= scattered_ &&
               2 * zeros_ >= count_of(-1);
    }

    /// Whether nearly all have the same value in a frame that is otherwise different.
    bool stay_in(const Negatives& other) const {
        size_t same = 0;
        bool differs = false;
        for (size_t i = 0; i < values_.size(); ++i) {
            if (values_[i] < 0 && !in_stripe_[i] && values_[i] == other.values_[i]) ++same;
            differs = differs || (values_[i] >= 0 && values_[i] != other.values_[i]);
        }
        return differs && 10 * same >= 9 * scattered_;
    }

    /// Whether there are only a few, and most are -2, with which a PILATUS marks its bad pixels.
    bool are_bad_pixels() const { return 3 * count_of(-2) > 2 * scattered_ && share() <= most_bad_share; }
    bool has_stripes() const { return std::ranges::find(in_stripe_, true) != in_stripe_.end(); }

    /// A value that several pixels share far below all the others.
    std::optional<float> dummy() const {
        if (counts_.size() < 2) return std::nullopt;
        const auto [least, count] = *counts_.begin();
        const float next = std::next(counts_.begin())->first;
        return count > 1 && least < 2 * next - 10 ? std::optional{least} : std::nullopt;
    }

private:
    double share() const { return static_cast<double>(scattered_) / static_cast<double>(values_.size()); }

    /// Noise does not repeat one value along a row or column.
    void find_stripes(size_t width, size_t height) {
        // A pixel that ends a run of its value marks the run, if that is long enough.
        const auto extend = [&](size_t& run, size_t pixel, size_t stride, size_t place, size_t length) {
            ++run;
            if (place + 1 < length && values_[pixel + stride] == values_[pixel]) return;
            const size_t whole = std::exchange(run, 0);
            if (whole < std::clamp<size_t>(length, 8, stripe_px_)) return;
            for (size_t back = 0; back < whole; ++back) in_stripe_[pixel - back * stride] = true;
        };
        std::vector<size_t> down(width);
        size_t along = 0;
        for (size_t y = 0, pixel = 0; y < height; ++y) {
            for (size_t x = 0; x < width; ++x, ++pixel) {
                if (!(values_[pixel] < 0)) continue;
                extend(along, pixel, 1, x, width);
                extend(down[x], pixel, width, y, height);
            }
        }
    }

    void count_scattered() {
        constexpr size_t most_kept = 64;
        zeros_ = static_cast<size_t>(std::ranges::count(values_, 0.0F));
        for (size_t i = 0; i < values_.size(); ++i) {
            if (!(values_[i] < 0) || in_stripe_[i]) continue;
            ++scattered_;
            if (counts_.size() == most_kept && values_[i] > counts_.rbegin()->first) continue;
            ++counts_[values_[i]];
            if (counts_.size() > most_kept) counts_.erase(std::prev(counts_.end()));
        }
    }

    size_t count_of(float value) const {
        const auto found = counts_.find(value);
        return found == counts_.end() ? 0 : found->second;
    }

    size_t stripe_px_ = 0;
    std::vector<float> values_;
    std::vector<bool> in_stripe_;
    bool any_ = false;
    bool any_masked_ = false;
    // Of the pixels that are in no stripe:
    std::map<float, size_t> counts_;  // of the lowest values
    size_t scattered_ = 0;
    size_t zeros_ = 0;
};

bool are_noise(const std::vector<Negatives>& frames) {
    return std::ranges::any_of(frames, [&](const Negatives& frame) {
        if (frame.are_bad_pixels()) return false;
        if (frame.has_many_values() || frame.has_fractions()) return true;
        const auto stays = [&](const Negatives& other) { return frame.stay_in(other); };
        return frame.is_tail() && std::ranges::none_of(frames, stays);
    });
}

/// Masks the pixels that are marks in every frame.
template <class IsMark>
void mask_marks(const std::vector<Negatives>& frames, const IsMark& is_mark, SeriesHeader& header) {
    SharedArray<uint32_t>& mask = header.channels.front().mask;
    std::vector<uint32_t> values = mask ? *mask : std::vector<uint32_t>(header.pixel_count());
    bool found = false;
    for (size_t i = 0; i < values.size(); ++i) {
        if (!std::ranges::all_of(frames, [&](const Negatives& frame) { return is_mark(frame, i); })) continue;
        values[i] |= gap_bit;
        found = true;
    }
    if (found) mask = share(std::move(values));
}

}  // namespace

void classify_negative_pixels(const std::vector<NumberArray>& sample, SeriesHeader& header) {
    std::vector<Negatives> frames(sample.size());
    in_parallel(sample.size(),
                [&](size_t i) { frames[i] = {sample[i], *header.pixel_type, header.channels.front().mask}; });
    const bool any = std::ranges::any_of(frames, &Negatives::any);
    const bool format_has_marks = header.limits.no_data == -1;
    if (frames.empty() || (!any && (format_has_marks || std::ranges::any_of(frames, &Negatives::any_masked)))) return;
    // Floats have no limits, so only the mask can leave their marks out.
    const bool floats = is_float(*header.pixel_type);
    PixelLimits& limits = header.limits;

    // Marks are in every frame, so if the sample has none, what is negative in the other frames is noise.
    if (any && !are_noise(frames)) {
        limits.underload = 0;
        if (floats) mask_marks(frames, [](const Negatives& frame, size_t i) { return frame.value(i) < 0; }, header);
        return;
    }
    // The format's usual marks are values of the noise here.
    if (limits.underload == 0 && limits.no_data == -1) limits.no_data.reset();
    limits.underload.reset();
    const std::optional<float> dummy = frames.front().dummy();
    const auto is_mark = [&](const Negatives& frame, size_t i) {
        return frame.in_stripe(i) || frame.value(i) == dummy;
    };
    mask_marks(frames, is_mark, header);
}

NegativeMarks find_negative_marks(const EncodedImage& image, const SharedArray<uint32_t>& mask) {
    constexpr size_t clear_stripe_px = 64;
    if (!is_signed(image.type)) return {};
    const NumberArray values = decode_image(image);
    const std::vector<Negatives> frame{{values, image.type, mask}};
    if (!are_noise(frame)) return {frame.front().has_stripes() || frame.front().are_bad_pixels()};
    const Negatives only{values, image.type, mask, clear_stripe_px};
    RangeSet pixels;
    const std::optional<float> dummy = only.dummy();
    for (size_t i = 0; i < image.pixel_count(); ++i) {
        if (only.in_stripe(i) || only.value(i) == dummy) pixels.insert(i);
    }
    return {false, pixels.ranges()};
}

void MarkWatch::examine(Frame& frame, Clock::time_point now) {
    if (frame.images.empty() || !frame.defect.empty() || !is_signed(frame.images.front().type)) return;
    constexpr std::chrono::seconds pause{1};
    const size_t pixels = frame.images.front().pixel_count();
    if (std::exchange(pixels_, pixels) != pixels || now - std::exchange(last_frame_, now) > pause ||
        series_ != frame.series) {
        try {
            NegativeMarks marks = find_negative_marks(frame.images.front());
            found_ = marks.any() ? std::make_shared<const NegativeMarks>(std::move(marks)) : nullptr;
        } catch (const std::runtime_error&) {
            return reset();  // the analysis says what is wrong with it
        }
        series_ = frame.series;
        last_frame_ = Clock::now();
    }
    frame.negative_marks = found_;
}

}  // namespace beambroker

#include "app/scmos/calibrate_moments.hpp"

#include <algorithm>
#include <cmath>

#include "app/cli/terminal.hpp"
#include "core/error.hpp"

namespace beambroker::ncs {
namespace {

/// Gives a frame's values, with NaN for those that are invalid.
class FrameValues {
public:
    explicit FrameValues(const SeriesHeader& header) : header_{header} {}

    const std::vector<double>& of(const EncodedImage& image) {
        bytes_.resize(image.format().decoded_bytes);
        values_.resize(image.pixel_count());
        decoder_.decode(image.chunk.view, image.format(), bytes_.data());
        if (is_float(image.type)) {
            convert<float>([](float value) { return std::isfinite(value) ? value : NAN; });
        } else {
            const PixelRange range = PixelRange::of(image.type, header_.limits);
            with_pixel_bits(image.type, [&]<class Bits>(Bits) {
                convert<Bits>([&](Bits bits) {
                    const int64_t value = range.value(bits);
                    return range.contains(bits) && value != range.no_data ? static_cast<double>(value) : NAN;
                });
            });
        }
        if (const auto& mask = header_.channels.front().mask; mask && mask->size() == values_.size()) {
            for (size_t i = 0; i < values_.size(); ++i) values_[i] = is_masked((*mask)[i]) ? NAN : values_[i];
        }
        return values_;
    }

private:
    template <class Stored, class Convert>
    void convert(const Convert& value_of) {
        for (size_t i = 0; i < values_.size(); ++i)
            values_[i] = value_of(load_little_endian<Stored>(&bytes_[i * sizeof(Stored)]));
    }

    const SeriesHeader& header_;
    ChunkDecoder decoder_;
    Bytes bytes_;
    std::vector<double> values_;
};

/// Running sums, as Welford's, for each pixel's straight line against its frame's mean value.
class Sums {
public:
    /// The mean is over the `witnesses`.
    explicit Sums(std::vector<uint8_t> witnesses) : witnesses_{std::move(witnesses)}, pixels_(witnesses_.size()) {}

    /// False if the frame has no valid pixel.
    bool add(const std::vector<double>& values) {
        // A pixel that drops out keeps its last value here, or it would look like a flicker.
        double sum = 0;
        bool any_valid = false;
        for (size_t i = 0; i < values.size(); ++i) {
            const bool valid = !std::isnan(values[i]);
            if (valid) pixels_[i].last = static_cast<float>(values[i]);
            any_valid = any_valid || valid;
            if (witnesses_[i] != 0) sum += pixels_[i].last;
        }
        if (!any_valid) return false;
        const double level = sum / witness_count_;
        const double level_step = level - mean_level_;
        mean_level_ += level_step / static_cast<double>(++frames_);
        level_squares_ += level_step * (level - mean_level_);
        for (size_t i = 0; i < values.size(); ++i) {
            if (!std::isnan(values[i])) pixels_[i].add(values[i], level - mean_level_);
        }
        return true;
    }

    /// A pixel that is clipped in some frames does not follow the lamp in a straight line. If there are any, this gives
    /// the others.
    std::optional<std::vector<uint8_t>> better_witnesses() const {
        const float ceiling = find_ceiling();
        std::vector<uint8_t> whole;
        bool any_bent = false;
        for (const Pixel& pixel : pixels_) {
            whole.push_back(is_whole(pixel, ceiling) ? 1 : 0);
            any_bent = any_bent || (whole.back() == 0 && pixel.squares > 0);
        }
        return any_bent && std::ranges::count(whole, 1) > 0 ? std::optional{whole} : std::nullopt;
    }

    void finish(FrameRole role, Moments& moments) const {
        const auto frames = static_cast<double>(frames_);
        const float ceiling = role == FrameRole::flat ? find_ceiling() : INFINITY;
        const auto varying =
            std::ranges::count_if(pixels_, [&](const Pixel& pixel) { return is_whole(pixel, ceiling); });
        moments.level_spread = std::sqrt(level_squares_ / (frames - 1)) * witness_count_ / static_cast<double>(varying);
        for (const Pixel& pixel : pixels_) {
            const bool seen = pixel.count >= frames / 2;
            double variance = seen ? pixel.squares / (pixel.count - 1) : NAN;
            if (role == FrameRole::flat) {
                const double followed = level_squares_ > 0 ? pixel.products * pixel.products / level_squares_ : 0;
                variance = is_whole(pixel, ceiling) ? std::max(pixel.squares - followed, 0.0) / (frames - 2) : NAN;
            }
            moments.mean.push_back(seen ? static_cast<float>(pixel.mean) : NAN);
            moments.variance.push_back(static_cast<float>(variance));
        }
    }

private:
    struct Pixel {
        double mean = 0;
        double squares = 0;
        double products = 0;
        uint32_t count = 0;
        uint32_t times_greatest = 0;
        float greatest = -INFINITY;
        float last = 0;

        void add(double value, double level) {
            const double step = value - mean;
            mean += step / ++count;
            squares += step * (value - mean);
            products += step * level;
            if (last > greatest) times_greatest = 0;
            if (last >= greatest) ++times_greatest;
            greatest = std::max(greatest, last);
        }
    };

    bool is_whole(const Pixel& pixel, float ceiling) const {
        return pixel.count == frames_ && pixel.greatest < ceiling;
    }

    /// A converter of 12 bits clips far below its type's limit. Its limit is the greatest value of a pixel that
    /// varies, if that value is more common than the tip of a distribution's tail.
    float find_ceiling() const {
        float greatest = -INFINITY;
        uint64_t times = 0;
        for (const Pixel& pixel : pixels_) {
            if (pixel.squares == 0 || pixel.greatest < greatest) continue;
            times = pixel.times_greatest + (pixel.greatest == greatest ? times : 0);
            greatest = pixel.greatest;
        }
        return times > 3 ? greatest : INFINITY;
    }

    std::vector<uint8_t> witnesses_;
    double witness_count_ = static_cast<double>(std::ranges::count(witnesses_, 1));
    std::vector<Pixel> pixels_;
    uint64_t frames_ = 0;
    double mean_level_ = 0;
    double level_squares_ = 0;
};

Sums add_up(FrameSource& source, FrameRole role, std::vector<uint8_t> witnesses, Moments& moments) {
    const SeriesHeader& header = source.header();
    const bool by_role = header.scan_plan && header.scan_plan->count(role) > 0;
    moments = {header.width, header.height};
    FrameValues values{header};
    Sums sums{std::move(witnesses)};
    cli::ProgressBar progress{"read", source.frame_count()};
    for (uint64_t id = 0; id < source.frame_count(); progress.update(++id)) {
        if (by_role && header.scan_plan->role(id) != role) continue;
        Frame frame = source.read_or_flag(id);
        try {
            if (frame.defect.empty() && !sums.add(values.of(frame.images.at(0)))) frame.defect = "no pixel is valid";
        } catch (const CorruptChunk& error) {
            frame.defect = error.what();
        }
        if (frame.defect.empty()) {
            ++moments.frames;
        } else if (moments.unusable_frames++ == 0) {
            moments.first_defect = fmt::format("frame {}: {}", id, frame.defect);
        }
    }
    progress.finish(source.frame_count());
    if (moments.frames < least_frames) {
        fail("a variance needs at least {} frames, but {} can be used{}", least_frames, moments.frames,
             moments.first_defect.empty() ? "" : "; " + moments.first_defect);
    }
    return sums;
}

}  // namespace

Moments moments_of(FrameSource& source, FrameRole role) {
    Moments moments;
    std::optional sums = add_up(source, role, std::vector<uint8_t>(source.header().pixel_count(), 1), moments);
    if (auto witnesses = role == FrameRole::flat ? sums->better_witnesses() : std::nullopt) {
        sums.reset();
        sums = add_up(source, role, std::move(*witnesses), moments);
    }
    sums->finish(role, moments);
    return moments;
}

}  // namespace beambroker::ncs

#include "broker/sources/inputs.hpp"

#include <algorithm>

#include "broker/sources/input_file.hpp"
#include "broker/stream/user_data.hpp"
#include "core/error.hpp"
#include "core/scan_plan.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// Results of a frame from another set-up would be wrong, so that is an error.
void require_same_setup(const SeriesHeader& series, const SeriesHeader& part) {
    const Geometry& a = series.geometry;
    const Geometry& b = part.geometry;
    if (std::abs(a.wavelength_A - b.wavelength_A) > 1e-3 * a.wavelength_A) {
        fail("its wavelength is {} A, but the series' is {} A", b.wavelength_A, a.wavelength_A);
    }
    if (length(a.corner_m - b.corner_m) > std::max(a.pixel_x_m, 1e-6) ||
        length(a.fast - b.fast) + length(a.slow - b.slow) > 1e-3 || a.unplaced_swing_deg != b.unplaced_swing_deg) {
        fail(
            "its detector stands elsewhere than the series' (distance {:.2f} mm, not {:.2f} mm; beam centre {:.1f}, "
            "{:.1f}, not {:.1f}, {:.1f})",
            b.distance_m() * 1e3, a.distance_m() * 1e3, b.beam_center().x, b.beam_center().y, a.beam_center().x,
            a.beam_center().y);
    }
    if (series.channels.size() != part.channels.size()) fail("it has other channels than the series");
    if (std::abs(a.pixel_x_m - b.pixel_x_m) + std::abs(a.pixel_y_m - b.pixel_y_m) > 1e-4 * a.pixel_x_m) {
        fail("its pixels have another size than the series'");
    }
    if (!same_values(series.channels.front().mask, part.channels.front().mask))
        fail("it has another pixel mask than the series");
}

void require_same_shape(const SeriesHeader& series, const EncodedImage& image) {
    if (image.width != series.width || image.height != series.height) {
        fail("it has {} x {} pixels, but its series has {} x {}", image.width, image.height, series.width,
             series.height);
    }
    if (image.type != series.pixel_type) {
        fail("its pixels are {}, but its series' are {}", name_of(image.type), name_of(*series.pixel_type));
    }
}

/// Smaller differences, with which a frame is still worth having.
std::string remark_on(const SeriesHeader& series, uint64_t first_id, const SeriesHeader& part) {
    if (series.limits != part.limits) return "it has another range of valid pixels, but is analysed with the series'";
    for (size_t i = 0; i < std::min(series.goniometer.size(), part.goniometer.size()); ++i) {
        const GoniometerAxis& axis = series.goniometer[i];
        const double off_deg = std::remainder(part.goniometer[i].start_deg - axis.angle_deg(first_id), 360);
        if (std::abs(off_deg) <= std::max(0.01, 0.1 * std::abs(axis.increment_deg))) continue;
        return fmt::format("its {} is {:.4f} degrees, but its place in the series records it as {:.4f}", axis.name,
                           part.goniometer[i].start_deg, axis.angle_deg(first_id));
    }
    return {};
}

/// Whether one of the two integer types holds all of an image of floats.
bool is_whole(const EncodedImage& image) {
    if (!is_float(image.type)) return true;
    const Bytes values = decode_chunk(image.chunk.view, image.format());
    float least = 0;
    float greatest = 0;
    for (size_t at = 0; at < values.size(); at += sizeof(float)) {
        const auto value = load_little_endian<float>(&values[at]);
        if (value != std::floor(value)) return false;
        least = std::min(least, value);
        greatest = std::max(greatest, value);
    }
    return least >= -0x1p31F && greatest <= (least < 0 ? 0x1p31F : 0x1p32F);
}

class Inputs final : public FrameSource {
public:
    Inputs(const std::vector<InputFile>& files, const ScanPlanPtr& plan) : imposed_{plan != nullptr} {
        std::vector<std::string> shortfalls;
        for (const InputFile& file : files) {
            const auto [announced, to_read] = file.count_frames();
            parts_.push_back({file, count_});
            to_read_ = count_ + to_read;
            count_ += announced;
            if (to_read == announced) continue;
            shortfalls.push_back(
                fmt::format("{} announces {} frames, but lacks all from frame {} on", file.name(), announced, to_read));
        }
        if (count_ > max_frames_per_series) fail("a series has at most {} frames", max_frames_per_series);
        const bool floats = needs_floats();
        std::string first_error;
        for (size_t index = 0; index < parts_.size() && header_.channels.empty(); ++index) {
            try {
                take_header(index, floats);
            } catch (const Error& error) {
                if (first_error.empty()) first_error = error.what();
            }
        }
        if (header_.channels.empty()) throw Error{first_error};
        header_.frame_count = count_;
        std::ranges::move(shortfalls, std::back_inserter(header_.warnings));
        if (plan) {
            impose(plan);
        } else if (header_.scan_plan && parts_.size() > 1) {
            join_plans();
        }
    }

    const SeriesHeader& header() const override { return header_; }
    uint64_t frame_count() const override { return to_read_; }

    Frame read(uint64_t id) override {
        const size_t index = part_with(id);
        const Part& part = parts_[index];
        FrameSource& source = open(index, *header_.pixel_type);
        return with_context(part.file.name(), [&] {
            if (checked_index_ != index) require_same_setup(header_, source.header());
            checked_index_ = index;
            Frame frame = source.read(id - part.first_id);
            require_same_shape(header_, frame.images.front());
            if (id == part.first_id) frame.remark = remark_on(header_, id, source.header());
            if (imposed_) drop_scan_keys(frame);  // or a consumer would go by them
            return frame;
        });
    }

private:
    struct Part {
        InputFile file;
        uint64_t first_id;
    };

    size_t part_with(uint64_t id) const {
        return static_cast<size_t>(std::ranges::upper_bound(parts_, id, {}, &Part::first_id) - parts_.begin() - 1);
    }

    /// The stages for diffraction need integers, and a stray fraction costs only its frame, so floats stay floats if
    /// most frames of a sample need that. A tomographic scan loses nothing by them, so there one frame is enough.
    bool needs_floats() {
        constexpr uint64_t sample = 16;
        int64_t lead = 0;
        bool is_scan = imposed_;
        uint64_t step = std::max<uint64_t>(to_read_ / sample, 1);
        for (uint64_t id = 0; id < to_read_ && !(is_scan && lead > 0); id += step) {
            try {
                const size_t index = part_with(id);
                FrameSource& source = open(index, PixelType::float32);
                if (!source.converts()) break;
                is_scan = is_scan || source.header().scan_plan;
                if (is_scan) step = 1;
                lead += !is_whole(source.read(id - parts_[index].first_id).images.front()) ? 1 : is_scan ? 0 : -1;
            } catch (const std::runtime_error&) {
                continue;  // the cause is given when that frame is read
            }
        }
        return lead > 0;
    }

    void impose(const ScanPlanPtr& plan) {
        if (plan->frames() != count_) {
            fail("the scan plan has {} frames ({} darks, {} flats and {} projections), but the input has {}",
                 plan->frames(), plan->count(FrameRole::dark), plan->count(FrameRole::flat),
                 plan->count(FrameRole::projection), count_);
        }
        if (header_.scan_plan)
            header_.warnings.emplace_back("its own roles and angles give way to the scan plan given");
        header_.scan_plan = plan;
    }

    void join_plans() {
        std::vector<ScanStep> steps;
        for (size_t index = 0; index < parts_.size(); ++index) {
            const Part& part = parts_[index];
            const uint64_t end = index + 1 < parts_.size() ? parts_[index + 1].first_id : count_;
            if (const ScanPlanPtr plan = open(index, *header_.pixel_type).header().scan_plan) {
                steps.insert(steps.end(), plan->steps().begin(), plan->steps().end());
            } else {
                steps.push_back({FrameRole::invalid, end - part.first_id});
                header_.warnings.push_back(part.file.name() + " has no image keys, so its frames are marked invalid");
            }
        }
        header_.scan_plan = std::make_shared<const ScanPlan>(std::move(steps));
    }

    /// One file is open at a time.
    FrameSource& open(size_t index, PixelType type) {
        if (open_ && open_index_ == index) return *open_;
        open_.reset();
        open_ = parts_[index].file.open(type);
        open_index_ = index;
        return *open_;
    }

    void take_header(size_t index, bool floats) {
        if (!open_ || open_index_ != index || open_->converts()) {
            open_.reset();
            open_ = floats ? parts_[index].file.open(PixelType::float32) : parts_[index].file.open_as_first();
        }
        open_index_ = index;
        header_ = open_->header();
        if (floats && open_->has_doubles()) {
            header_.warnings.emplace_back("its pixels are 64-bit floats, and are rounded to the nearest of 32 bits");
        }
        header_.name = safe_name(parts_[index].file.series_name());
        for (GoniometerAxis& axis : header_.goniometer) {
            axis.start_deg -= axis.increment_deg * static_cast<double>(parts_[index].first_id);
        }
    }

    bool imposed_;  // the scan plan is the caller's
    std::vector<Part> parts_;
    uint64_t count_ = 0;  // announced
    uint64_t to_read_ = 0;
    SeriesHeader header_;
    std::unique_ptr<FrameSource> open_;
    size_t open_index_ = 0;
    std::optional<size_t> checked_index_;
};

}  // namespace

std::unique_ptr<FrameSource> open_inputs(const std::vector<std::string>& paths, const ScanPlanPtr& plan) {
    return std::make_unique<Inputs>(list_input_files(paths), plan);
}

}  // namespace beambroker

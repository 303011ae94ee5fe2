#include "input/files/inputs.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/scan_plan.hpp"
#include "core/text.hpp"
#include "input/files/input_file.hpp"
#include "input/files/stated_angles.hpp"
#include "input/negative_pixels.hpp"
#include "input/user_data.hpp"

namespace beambroker {
namespace {

/// Results of a frame from another set-up would be wrong, so that is an error.
void require_same_setup(const SeriesHeader& series, const SeriesHeader& part) {
    require_same_geometry(series.geometry, part.geometry);
    const jungfrau::Calibration& calibration = series.calibration;
    if (series.values != part.values || !same_values(calibration.pedestal_ADU, part.calibration.pedestal_ADU) ||
        !same_values(calibration.gain_ADU_per_keV, part.calibration.gain_ADU_per_keV) ||
        calibration.photon_energy_keV != part.calibration.photon_energy_keV) {
        fail("its raw words have another calibration than the series'; process it by itself");
    }
    if (series.channels.size() != part.channels.size()) fail("it has other channels than the series");
    if (!same_values(series.channels.front().mask, part.channels.front().mask))
        fail("it has another pixel mask than the series");
    for (const GoniometerAxis& axis : part.goniometer) {
        const auto own = std::ranges::find(series.goniometer, axis.name, &GoniometerAxis::name);
        if (own != series.goniometer.end() && length(own->direction - axis.direction) > 1e-3) {
            fail("its {} has another direction than the series'", printable(axis.name));
        }
    }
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

/// Says where a sweep breaks off, at the first frame of a file.
std::string remark_on_angles(const SeriesHeader& series, uint64_t id) {
    if (id == 0) return {};
    for (const GoniometerAxis& axis : series.goniometer) {
        if (axis.starts_deg.empty()) continue;
        const double off_deg = std::remainder(axis.angle_deg(id) - axis.end_deg(id - 1), 360);
        if (!(std::abs(off_deg) > std::max(0.01, 0.1 * std::abs(axis.increment_deg)))) continue;
        return fmt::format("its {} is {:.4f} degrees, but the frame before it ends at {:.4f}", axis.name,
                           axis.angle_deg(id), axis.end_deg(id - 1));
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

/// The head of a file that bzip2 has packed takes a tenth as long as all of it.
std::vector<FileSurvey> survey_all(const std::vector<InputFile>& files) {
    const size_t threads =
        std::ranges::all_of(files, &InputFile::is_image_file)
            ? std::clamp<size_t>(std::min<size_t>(std::thread::hardware_concurrency(), files.size()), 1, 16)
            : 1;
    std::vector<FileSurvey> surveys(files.size());
    in_parallel(threads, [&](size_t first) {
        for (size_t index = first; index < files.size(); index += threads) surveys[index] = files[index].survey();
    });
    return surveys;
}

class Inputs final : public FrameSource {
public:
    Inputs(const std::vector<InputFile>& files, const ScanPlanPtr& plan) : imposed_{plan != nullptr} {
        const std::vector<FileSurvey> surveys = survey_all(files);
        std::vector<uint64_t> left_out = frames_left_out(surveys);
        // A plan may count the whole sweep, or only the frames that are there.
        uint64_t whole_sweep = std::reduce(left_out.begin(), left_out.end());
        for (const FileSurvey& survey : surveys) whole_sweep += survey.announced;
        if (plan && plan->frames() != whole_sweep) std::ranges::fill(left_out, 0);
        std::vector<FileSurvey> all_angles;
        std::vector<std::string> shortfalls;
        for (size_t index = 0; index < files.size(); ++index) {
            const FileSurvey& survey = surveys[index];
            count_ += left_out[index];
            parts_.push_back({files[index], count_, survey.announced});
            to_read_ = count_ + survey.to_read;
            count_ += survey.announced;
            all_angles.push_back({left_out[index]});
            all_angles.push_back(survey);
            if (survey.to_read == survey.announced) continue;
            shortfalls.push_back(fmt::format("{} announces {} frames, but lacks all from frame {} on",
                                             files[index].name(), survey.announced, survey.to_read));
        }
        if (count_ > max_frames_per_series) fail("a series has at most {} frames", max_frames_per_series);
        common_type_ = type_of_mixed_scan(plan);
        const bool floats = common_type_ ? is_float(*common_type_) : needs_floats();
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
        if (common_type_) header_.pixel_type = common_type_;
        if (parts_.size() > 1) header_.goniometer = join_angles(header_.goniometer, all_angles);
        std::ranges::move(shortfalls, std::back_inserter(header_.warnings));
        if (plan) {
            impose(plan);
        } else if (header_.scan_plan && parts_.size() > 1) {
            join_plans();
        }
        has_file_per_frame_ =
            std::ranges::all_of(parts_, [](const Part& part) { return part.file.is_image_file() && part.frames == 1; });
        if (!states_underload_) examine_negative_pixels();
        if (is_own_master_) look_for_recorded_marks();
    }

    const SeriesHeader& header() const override { return header_; }
    uint64_t frame_count() const override { return to_read_; }
    bool fetches_apart() const override { return fetches_apart_ || has_file_per_frame_; }

    FrameLinks links() const override {
        if (common_type_) fail("the inputs differ in their pixels' type");
        FrameLinks all{.plan_is_imposed = imposed_};
        for (const Part& part : parts_) {
            const std::unique_ptr<FrameSource> source = part.file.open(*header_.pixel_type);
            FrameLinks own = with_context(part.file.name(), [&] {
                const SeriesHeader& header = source->header();
                require_same_shape(header_, {{}, header.width, header.height, header.pixel_type.value()});
                return source->links();
            });
            for (FrameLinks::Stack& stack : own.stacks)
                all.stacks.emplace_back(std::move(stack)).first_id += part.first_id;
            if (parts_.size() == 1) all.data_files = std::move(own.data_files);
            all.inputs.push_back(part.file.absolute_location());
        }
        return all;
    }

    Frame read(uint64_t id) override { return locate(id)({}); }

    std::optional<ChunkPlace> place_of(uint64_t id) override {
        const size_t index = part_with(id);
        const Part& part = parts_[index];
        if (has_file_per_frame_ || id >= part.first_id + part.frames) return std::nullopt;
        std::optional<ChunkPlace> place = open(index, *header_.pixel_type).place_of(id - part.first_id);
        const bool fits = place && place->image.type == header_.pixel_type && place->image.width == header_.width &&
                          place->image.height == header_.height;
        return fits ? place : std::nullopt;
    }

    FrameFetch locate(uint64_t id) override {
        const size_t index = part_with(id);
        const Part& part = parts_[index];
        if (id >= part.first_id + part.frames) fail("no file has this frame of the sweep, after {}", part.file.name());
        if (!has_file_per_frame_) {
            FrameSource& source = open(index, *header_.pixel_type);
            FrameFetch fetch = locate_in(source, part, id, checked_index_ == index);
            checked_index_ = index;
            return fetch;
        }
        return [this, &part, id](const ChunkMemory& memory) {
            return locate_in(*part.file.open(*header_.pixel_type), part, id, false)(memory);
        };
    }

private:
    struct Part {
        InputFile file;
        uint64_t first_id;
        uint64_t frames;
    };

    FrameFetch locate_in(FrameSource& source, const Part& part, uint64_t id, bool is_checked) const {
        FrameFetch fetch = with_context(part.file.name(), [&] {
            if (!is_checked) require_same_setup(first_header_, source.header());
            return source.locate(id - part.first_id);
        });
        std::string remark;
        if (id == part.first_id) {
            remark = first_header_.limits == source.header().limits
                         ? remark_on_angles(header_, id)
                         : "it has another range of valid pixels, but is analysed with the series'";
        }
        return [this, &part, fetch = std::move(fetch), remark](const ChunkMemory& memory) {
            return with_context(part.file.name(), [&] {
                Frame frame = fetch(memory);
                for (EncodedImage& image : frame.images) {
                    if (common_type_) image = convert_image(std::move(image), *common_type_);
                }
                require_same_shape(header_, frame.images.front());
                if (!remark.empty()) frame.remark = remark;
                if (imposed_) drop_scan_keys(frame);  // or a consumer would go by them
                return frame;
            });
        };
    }

    size_t part_with(uint64_t id) const {
        return static_cast<size_t>(std::ranges::upper_bound(parts_, id, {}, &Part::first_id) - parts_.begin() - 1);
    }

    /// Darks and flats are often averaged, and so saved in another type than the projections. This gives a type for all
    /// the files of such a scan, and nothing for any other series.
    std::optional<PixelType> type_of_mixed_scan(const ScanPlanPtr& plan) {
        if (parts_.size() < 2) return std::nullopt;
        std::set<size_t> indices;
        if (plan) {
            for (uint64_t id = 0; const ScanStep& step : plan->steps()) {
                indices.insert(part_with(std::exchange(id, id + step.frames)));
            }
        } else {
            for (size_t index = 0; index < parts_.size(); ++index) indices.insert(index);
        }
        std::set<PixelType> types;
        for (const size_t index : indices) {
            try {
                const SeriesHeader& header = open(index, PixelType::float32).header();
                if (!plan && !header.scan_plan && types.empty()) break;
                types.insert(*header.pixel_type);
                has_doubles_ = has_doubles_ || open_->has_doubles();
            } catch (const Error&) {
                continue;  // the cause is given when its frames are read
            }
        }
        if (types.size() < 2) return std::nullopt;
        return types.contains(PixelType::float32) ? PixelType::float32 : PixelType::int32;
    }

    /// A frame's id and values.
    using Sampled = std::pair<uint64_t, NumberArray>;

    std::optional<Sampled> sample_from(uint64_t first) {
        constexpr uint64_t most_tries = 16;
        for (uint64_t id = first; id < std::min(first + most_tries, to_read_); ++id) {
            try {
                return Sampled{id, decode_image(read(id).images.front())};
            } catch (const std::runtime_error&) {
                continue;  // the cause is given when that frame is read
            }
        }
        return std::nullopt;
    }

    void examine_negative_pixels() {
        constexpr uint64_t most_frames = 3;
        if (!is_signed(*header_.pixel_type) && !is_float(*header_.pixel_type)) return;
        const uint64_t wanted = std::min(most_frames, to_read_);
        std::vector<std::future<std::optional<Sampled>>> reading(wanted);
        for (uint64_t k = 0; k < wanted; ++k) {
            reading[k] = std::async(has_file_per_frame_ ? std::launch::async : std::launch::deferred,
                                    &Inputs::sample_from, this, k * (to_read_ - 1) / std::max<uint64_t>(wanted - 1, 1));
        }
        std::vector<NumberArray> sample;
        std::set<uint64_t> ids;
        for (auto& frame : reading) {
            if (auto found = frame.get(); found && ids.insert(found->first).second)
                sample.push_back(std::move(found->second));
        }
        classify_negative_pixels(sample, header_);
    }

    /// A master that was recovered, or that an earlier release wrote, allows every value if its stream stated no limit.
    void look_for_recorded_marks() try {
        const PixelType type = *header_.pixel_type;
        if (!is_signed(type) || to_read_ == 0 || header_.limits.underload > PixelRange::of(type, {}).low) return;
        header_.leave_out(find_negative_marks(read(0).images.front(), header_.channels.front().mask));
    } catch (const std::runtime_error&) {
        return;  // the cause is given when that frame is read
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
        if (open_ && open_index_ == index && (!open_->converts() || open_->header().pixel_type == type)) return *open_;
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
        if (floats && (has_doubles_ || open_->has_doubles())) {
            header_.warnings.emplace_back("its pixels are 64-bit floats, and are rounded to the nearest of 32 bits");
        }
        header_.name = safe_name(parts_[index].file.series_name());
        first_header_ = header_;
        is_own_master_ = open_->is_own_master();
        fetches_apart_ = open_->fetches_apart();
        states_underload_ = is_own_master_ || open_->states_underload();
    }

    bool imposed_;  // the scan plan is the caller's
    std::vector<Part> parts_;
    uint64_t count_ = 0;  // announced
    uint64_t to_read_ = 0;
    SeriesHeader header_;
    SeriesHeader first_header_;  // as the first file that can be read has it
    bool states_underload_ = false;
    bool is_own_master_ = false;
    bool has_doubles_ = false;
    bool has_file_per_frame_ = false;
    bool fetches_apart_ = false;
    std::optional<PixelType> common_type_;  // into which the pixels of all files are converted
    std::unique_ptr<FrameSource> open_;
    size_t open_index_ = 0;
    std::optional<size_t> checked_index_;
};

}  // namespace

std::unique_ptr<FrameSource> open_inputs(const std::vector<std::string>& paths, const ScanPlanPtr& plan) {
    return std::make_unique<Inputs>(list_input_files(paths), plan);
}

}  // namespace beambroker

#include "broker/sources/inputs.hpp"

#include <algorithm>
#include <cstring>

#include "broker/sources/cbf.hpp"
#include "broker/sources/nexus.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

bool named_as_cbf(const Path& path) {
    const std::string name = lower_case(path.filename().string());
    return name.ends_with(".cbf") || name.ends_with(".cbf.gz") || name.ends_with(".cbf.bz2");
}

std::vector<Path> expand(const std::vector<std::string>& paths) {
    std::vector<Path> files;
    for (const std::string& path : paths) {
        std::error_code error;
        if (!std::filesystem::exists(path, error)) fail("{}: {}", path, error ? error.message() : "no such file");
        if (!std::filesystem::is_directory(path)) {
            files.emplace_back(path);
            continue;
        }
        std::vector<Path> inside;
        for (const auto& entry : std::filesystem::directory_iterator{path}) {
            if (named_as_cbf(entry.path())) inside.push_back(entry.path());
        }
        if (inside.empty()) fail("{}: the directory has no CBF files; for HDF5, name the master file", path);
        std::ranges::sort(inside, [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
        files.insert(files.end(), inside.begin(), inside.end());
    }
    return files;
}

/// "thau_3_2" for thau_3_2_0001.cbf.bz2 and for thau_3_2_master.h5.
std::string series_name(const Path& path) {
    std::string name = path.filename().string();
    name = name.substr(0, name.find('.'));
    if (name.ends_with("_master")) return name.substr(0, name.rfind('_'));
    const size_t last_letter = name.find_last_not_of("0123456789");
    const bool numbered = named_as_cbf(path) && last_letter != std::string::npos && name[last_letter] == '_';
    return numbered ? name.substr(0, last_letter) : name;
}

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

class Inputs final : public FrameSource {
public:
    explicit Inputs(const std::vector<Path>& files) {
        uint64_t count = 0;
        std::string first_error;
        for (const Path& path : files) {
            parts_.push_back({path, count, !named_as_cbf(path) && is_hdf5(path)});
            if (parts_.back().is_master) {
                count += open(parts_.size() - 1).frame_count();
            } else {
                count += 1;
            }
            try {
                if (header_.channels.empty()) take_header(parts_.size() - 1);
            } catch (const Error& error) {
                if (first_error.empty()) first_error = error.what();
            }
        }
        if (header_.channels.empty()) throw Error{first_error};
        if (count > max_frames_per_series) fail("a series has at most {} frames", max_frames_per_series);
        header_.frame_count = count;
    }

    const SeriesHeader& header() const override { return header_; }

    Frame read(uint64_t id) override {
        const auto index =
            static_cast<size_t>(std::ranges::upper_bound(parts_, id, {}, &Part::first_id) - parts_.begin() - 1);
        const Part& part = parts_[index];
        FrameSource& source = open(index);
        return with_context(part.path.string(), [&] {
            if (checked_index_ != index) require_same_setup(header_, source.header());
            checked_index_ = index;
            Frame frame = source.read(id - part.first_id);
            if (id == part.first_id) frame.remark = remark_on(header_, id, source.header());
            return frame;
        });
    }

private:
    struct Part {
        Path path;
        uint64_t first_id;
        bool is_master;
    };

    /// One file is open at a time.
    FrameSource& open(size_t index) {
        if (open_ && open_index_ == index) return *open_;
        open_.reset();
        const Part& part = parts_[index];
        open_ = with_context(part.path.string(),
                             [&] { return part.is_master ? open_nexus(part.path) : open_cbf(part.path); });
        open_index_ = index;
        return *open_;
    }

    void take_header(size_t index) {
        header_ = open(index).header();
        header_.name = series_name(parts_[index].path);
        for (GoniometerAxis& axis : header_.goniometer) {
            axis.start_deg -= axis.increment_deg * static_cast<double>(parts_[index].first_id);
        }
    }

    std::vector<Part> parts_;
    SeriesHeader header_;
    std::unique_ptr<FrameSource> open_;
    size_t open_index_ = 0;
    std::optional<size_t> checked_index_;
};

}  // namespace

std::unique_ptr<FrameSource> open_inputs(const std::vector<std::string>& paths) {
    return std::make_unique<Inputs>(expand(paths));
}

}  // namespace beambroker

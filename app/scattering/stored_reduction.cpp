#include <algorithm>
#include <set>

#include "analysis/scattering/curve_analysis.hpp"
#include "app/cli/command_line.hpp"
#include "app/scattering/tools.hpp"
#include "broker/series/broker.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "input/curves/curve_file.hpp"
#include "writer/series_paths.hpp"

namespace beambroker::saxs {
namespace {

/// Empty if the dataset has no such row.
std::vector<double> stored_row(const h5::Reader& file, const std::string& path, hsize_t row) {
    const h5::Dims dims = file.is_dataset(path) ? file.dims(path) : h5::Dims{};
    if (dims.size() != 2 || row >= dims[0]) return {};
    std::vector<double> values(dims[1]);
    h5::read_block(file.open_dataset(path), {row, 0}, {1, dims[1]}, h5::type_of<double>(), values.data(),
                   "read " + path);
    return values;
}

/// What was taken from the first frame that has a curve, with the rounding as its error. Empty if that is not known.
Curve subtracted_in(const Path& master, double thickness_mm, double buffer_scale) {
    const h5::Lock lock;
    const h5::Reader file{master};
    if (file.text("/entry/saxs/buffer").empty() || !file.text("/entry/saxs/second_buffer").empty() || buffer_scale == 0)
        return {};
    const std::vector<int32_t> status = file.values<int32_t>("/entry/saxs/status");
    const std::vector<double> divisors = file.values<double>("/entry/saxs/divisor");
    const auto row = static_cast<size_t>(std::ranges::find(status, 0) - status.begin());
    const std::vector<double> profile = stored_row(file, "/entry/azint/I", row);
    const std::vector<double> rest = stored_row(file, "/entry/saxs/I", row);
    Curve curve{file.values<double>("/entry/saxs/q")};
    if (row >= divisors.size() || profile.size() != curve.size() || rest.size() != curve.size()) return {};
    for (size_t i = 0; i < curve.size(); ++i) {
        curve.intensity.push_back((profile[i] / divisors[row] - rest[i] * thickness_mm) / buffer_scale);
        curve.error.push_back(1e-6 * (std::abs(profile[i] / divisors[row]) + std::abs(rest[i] * thickness_mm)) /
                              buffer_scale);
    }
    return curve.only([&](size_t i) { return std::isfinite(curve.intensity[i]); });
}

bool holds_curve(const Path& path, const Curve& wanted) try {
    const Curve curve = read_curve_file(path).curve;
    for (size_t i = 0; i < wanted.size(); ++i) {
        const auto distance = [&](double q) { return std::abs(q - wanted.qx[i]); };
        const auto point = static_cast<size_t>(std::ranges::min_element(curve.qx, {}, distance) - curve.qx.begin());
        if (point == curve.size() || !(std::abs(curve.intensity[point] - wanted.intensity[i]) <= wanted.error[i]))
            return false;
    }
    return true;
} catch (const Error&) {
    return false;
}

/// The data directory may have been moved, and is one of the folders above the master.
std::vector<Path> files_named(const Path& master, const std::string& name) {
    std::vector<Path> files;
    const auto add = [&](const Path& path) {
        std::error_code error;
        const Path file = std::filesystem::canonical(path, error);
        if (std::filesystem::is_regular_file(file, error) && std::ranges::count(files, file) == 0)
            files.push_back(file);
    };
    for (Path folder = master; folder.has_relative_path();) {
        folder = folder.parent_path();
        add(SeriesPaths{folder, name}.cansas());
    }
    add(name);
    return files;
}

std::set<Path> curves_beside(const Path& master) {
    std::set<Path> files;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator{master.parent_path(), error}) {
        const std::string file = entry.path().filename();
        if (file.ends_with("_cansas.h5") || file.ends_with("_curve.dat")) files.insert(entry.path());
    }
    return files;
}

/// The file with the buffer that a master's curves were reduced with. `name` is as the daemon knew it: a series' name
/// or run id, "latest", or a file. Where the master has curves, it is a file that reproduces them. Throws if there is
/// none.
Path find_stored_buffer(const StoredState::Master& stored, const std::string& name) {
    const Path& master = stored.path;
    const auto factor = [&](const char* pointer) {
        const nlohmann::json value = setting_at(stored.at_start, pointer);
        return value.is_number() ? value.get<double>() : 1;
    };
    const Path whole = std::filesystem::absolute(master).lexically_normal();
    std::vector<Path> files = files_named(whole, name);
    const Curve subtracted =
        subtracted_in(master, factor("/analysis/saxs/thickness_mm"), factor("/analysis/saxs/buffer_scale"));
    if (subtracted.size() == 0 && files.size() == 1) return files.front();
    if (subtracted.size() > 0) {
        // A buffer that had no name is known by its run id, which its files do not bear.
        std::ranges::copy(curves_beside(whole), std::back_inserter(files));
        const auto found = std::ranges::find_if(files, [&](const Path& file) { return holds_curve(file, subtracted); });
        if (found != files.end()) return *found;
    }
    fail("{} was recorded with the buffer \"{}\", {}", master.string(), printable(name, 400),
         subtracted.size() > 0 ? "but no file in or above its folder has the curve that was subtracted"
                               : "but has no curves that tell which file that is");
}

/// The role, the buffer and the monitor's values of the series in stored masters.
class StoredReduction final : public StoredState {
    std::shared_ptr<StoredState> afresh() const override { return std::make_shared<StoredReduction>(); }

    nlohmann::json read(const Master& master) override {
        const bool is_first = !std::exchange(has_read_, true);
        is_buffer_ = was_buffer(master) && (is_first || is_buffer_);
        if (const std::vector<double> values = monitor_of(master); !values.empty()) {
            monitor_.resize(master.first_frame, NAN);
            monitor_.insert(monitor_.end(), values.begin(), values.end());
        }
        std::string buffer = buffer_of(master);
        std::string second = master.file.text("/entry/saxs/second_buffer");
        try {
            if (!buffer.empty()) buffer = find_stored_buffer(master, buffer);
            if (!second.empty()) second = find_stored_buffer(master, second);
        } catch (const Error& error) {
            buffer_fault_ = error.what();
        }
        if (!is_first && buffer != buffer_ && buffer_fault_.empty())
            buffer_fault_ = master.path.string() + " was recorded with another buffer than the masters before it";
        buffer_ = buffer;
        const auto named = [](const std::string& name) {
            return name.empty() ? nlohmann::json{} : nlohmann::json(name);
        };
        return {{"saxs", {{"buffer", named(buffer)}, {"second_buffer", named(second)}}}};
    }

    void check(const std::function<SettingsPtr(const std::string&)>& load) const override {
        if (buffer_fault_.empty()) return;
        // A placeholder among the stored settings stays only if no file or option chooses the buffer.
        const Settings settings = load(assignment("analysis.saxs.buffer", "unchosen"))->analysis.get<Settings>();
        if (settings.enabled && settings.buffer == "unchosen")
            fail("{}; set analysis.saxs.buffer to the buffer's file, or to null for none", buffer_fault_);
    }

    void before_start(Broker& broker) const override {
        if (!is_buffer_ || broker.settings()->analysis.get<Settings>().buffer) return;
        broker.prepare({.request_json = R"({"saxs": {"role": "buffer"}})"});
    }

    void after_start(Broker& broker) const override {
        const auto is_given = [](double value) { return std::isfinite(value); };
        for (auto end = monitor_.begin(); end != monitor_.end();) {
            const auto first = std::find_if(end, monitor_.end(), is_given);
            end = std::find_if_not(first, monitor_.end(), is_given);
            const nlohmann::json arguments{{"first_frame", first - monitor_.begin()},
                                           {"values", std::vector(first, end)}};
            for (const CurrentSeries& series : broker.current_series())
                broker.command(series.run_id, "monitor", arguments.dump());
        }
    }

    /// The name of the one that was subtracted, or else of the one that was asked for. Empty for none.
    static std::string buffer_of(const Master& master) {
        const nlohmann::json asked = setting_at(master.at_start, "/analysis/saxs/buffer");
        if (setting_at(master.at_start, "/analysis/saxs/enabled") != true || !asked.is_string() ||
            setting_at(master.at_start, "/analysis/saxs/sample") == "sec")
            return {};
        const std::string subtracted = master.file.text("/entry/saxs/buffer");
        return subtracted.empty() ? asked.get<std::string>() : subtracted;
    }

    /// A buffer is the one kind of series whose average is not fitted.
    static bool was_buffer(const Master& master) {
        const auto average = nlohmann::json::parse(master.file.text("/entry/saxs/average/analysis"), nullptr, false);
        return average.is_object() && setting_at(average, "/fit").is_null() &&
               setting_at(master.at_start, "/analysis/saxs/sample") != "water" &&
               setting_at(master.at_start, "/analysis/saxs/fit/enabled") == true &&
               setting_at(master.settings_of(master.file.values<int64_t>("/entry/image/settings_version").size() - 1),
                          "/analysis/saxs/fit/enabled") == true;
    }

    /// The values of `monitor` commands are what is left of each frame's divisor without its other factors.
    static std::vector<double> monitor_of(const Master& master) {
        if (setting_at(master.at_start, "/analysis/saxs/monitor/source") != "command") return {};
        std::vector<double> values = master.file.values<double>("/entry/saxs/divisor");
        const std::vector<double> real_times = master.file.values<double>("/entry/frames/real_time");
        const double count_time = master.file.number("/entry/instrument/detector/count_time").value_or(NAN);
        for (size_t frame = 0; frame < values.size(); ++frame) {
            const nlohmann::json& saxs = master.settings_of(frame).at("analysis").at("saxs");
            values[frame] /= saxs.at("transmission").get<double>();
            if (const auto& scale = saxs.at("absolute_scale"); scale.is_number()) values[frame] *= scale.get<double>();
            if (saxs.at("by_exposure") != true) continue;
            values[frame] /= frame < real_times.size() && real_times[frame] > 0 ? real_times[frame] : count_time;
        }
        return values;
    }

    bool has_read_ = false;
    bool is_buffer_ = false;
    std::vector<double> monitor_;  // what commands gave for each frame, or NaN
    std::string buffer_;
    std::string buffer_fault_;  // why that buffer cannot be had
};

}  // namespace

void add_stored_reduction(cli::CommandLine& line) {
    line.stored_states.push_back(std::make_shared<StoredReduction>());
}

}  // namespace beambroker::saxs

#include "app/cli/stored_analysis.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <nlohmann/json.hpp>

#include "app/cli/stored_buffer.hpp"
#include "core/error.hpp"
#include "hdf5/reader.hpp"
#include "input/files/hdf5_images.hpp"
#include "input/files/input_file.hpp"
#include "input/files/nexus.hpp"

namespace beambroker {
namespace {

constexpr const char* stored_settings_path = "/entry/beambroker/settings";

/// Null if there is none. The masters of earlier versions lack the later settings.
nlohmann::json setting_at(const nlohmann::json& settings, const char* pointer) {
    return settings.value(nlohmann::json::json_pointer{pointer}, nlohmann::json{});
}

void replace_text(nlohmann::json& settings, const std::string& text, const std::string& replacement) {
    if (settings == text) settings = replacement;
    if (!settings.is_structured()) return;
    for (nlohmann::json& child : settings) replace_text(child, text, replacement);
}

/// What a group of the settings gained since the start. What it lost cannot be undone, since the master has only the
/// sum of the detector's own description and the settings.
nlohmann::json gained(const std::string& key, const nlohmann::json& at_start, const nlohmann::json& now) {
    if (at_start.empty()) return now;
    const auto lost = [&] { fail("{} was taken back during the series, and what it covered is not recorded", key); };
    if (now.is_null()) lost();
    nlohmann::json gain = now;
    if (now.is_object()) {
        for (const auto& [name, value] : at_start.items()) {
            const nlohmann::json later = now.value(name, nlohmann::json{});
            if (key == "mask.shapes" && later != value) lost();
            gain[name] = gained(fmt::format("{}.{}", key, name), value, later);
        }
    } else if (key == "mask.files" || key == "mask.runs") {
        for (const nlohmann::json& item : at_start) {
            const auto found = std::find(gain.begin(), gain.end(), item);
            if (found == gain.end()) lost();
            gain.erase(found);
        }
    }
    return gain;
}

/// The settings and curves that one master has stored.
class StoredMaster {
public:
    explicit StoredMaster(const Path& path) : file_{path}, at_start_(settings_in(stored_settings_path)) {
        if (at_start_.is_null()) return;
        named_files_ = settings_in("/entry/beambroker/named_files");
        versions_ = file_.values<int64_t>("/entry/image/settings_version");
        for (const int64_t version : versions_) {
            if (by_version_.contains(version)) continue;
            by_version_[version] = settings_in(fmt::format("/entry/settings/version_{}", version));
        }
    }

    bool is_ours() const { return !at_start_.is_null(); }

    /// The first frame of each stretch with other settings, and those of them that bear on the results.
    std::map<uint64_t, nlohmann::json> stretches() const {
        std::map<uint64_t, nlohmann::json> found{{0, bearing_on_results(settings_of(0))}};
        const nlohmann::json* current = &settings_of(0);
        for (uint64_t frame = 1; frame < versions_.size(); ++frame) {
            const nlohmann::json& own = by_version_.at(versions_[frame]);
            if (own.is_null() || &own == current) continue;
            current = &own;
            found[frame] = bearing_on_results(own);
        }
        return found;
    }

    void add_checksums_to(std::map<std::string, std::string>& checksums) const {
        for (const auto& [source, file] : named_files_.items()) {
            const std::string checksum = file.at("checksum");
            if (checksums.try_emplace(place_of(source), checksum).first->second != checksum)
                fail("its {} had other values than that of the masters before it", source);
        }
    }

    bool distance_was_set() const {
        return std::ranges::any_of(std::array{"/geometry/poni_file", "/geometry/corner_mm", "/geometry/distance_mm"},
                                   [&](const char* pointer) { return !setting_at(at_start_, pointer).is_null(); });
    }

    /// The name of the one that was subtracted, or else of the one that was asked for. Empty for none.
    std::string buffer() const {
        const nlohmann::json asked = setting_at(at_start_, "/analysis/saxs/buffer");
        if (setting_at(at_start_, "/analysis/saxs/enabled") != true || !asked.is_string()) return {};
        const std::string subtracted = file_.text("/entry/saxs/buffer");
        return subtracted.empty() ? asked.get<std::string>() : subtracted;
    }

    /// A buffer is the one kind of series whose average is not fitted.
    bool is_buffer() const {
        const auto average = nlohmann::json::parse(file_.text("/entry/saxs/average/analysis"), nullptr, false);
        return average.is_object() && setting_at(average, "/fit").is_null() &&
               setting_at(at_start_, "/analysis/saxs/fit/enabled") == true &&
               setting_at(settings_of(versions_.size() - 1), "/analysis/saxs/fit/enabled") == true;
    }

    /// The values of `monitor` commands are what is left of each frame's divisor without its other factors.
    std::vector<double> monitor() const {
        if (setting_at(at_start_, "/analysis/saxs/monitor/source") != "command") return {};
        std::vector<double> values = file_.values<double>("/entry/saxs/divisor");
        const std::vector<double> real_times = file_.values<double>("/entry/frames/real_time");
        const double count_time = file_.number("/entry/instrument/detector/count_time").value_or(NAN);
        for (size_t frame = 0; frame < values.size(); ++frame) {
            const nlohmann::json& saxs = settings_of(frame).at("analysis").at("saxs");
            values[frame] /= saxs.at("transmission").get<double>();
            if (const auto& scale = saxs.at("absolute_scale"); scale.is_number()) values[frame] *= scale.get<double>();
            if (saxs.at("by_exposure") != true) continue;
            values[frame] /= frame < real_times.size() && real_times[frame] > 0 ? real_times[frame] : count_time;
        }
        return values;
    }

private:
    nlohmann::json settings_in(const std::string& path) const {
        const std::string text = file_.text(path);
        if (text.empty()) return {};
        nlohmann::json settings = nlohmann::json::parse(text, nullptr, false);
        if (!settings.is_object()) fail("{} is not an object of settings", path);
        return settings;
    }

    /// Where the file was when it was read, if it is still there.
    std::string place_of(const std::string& source) const {
        const std::string path = named_files_.at(source).at("path");
        std::error_code error;
        return std::filesystem::exists(Location{path}.file, error) ? path : source;
    }

    const nlohmann::json& settings_of(uint64_t frame) const {
        const bool known = frame < versions_.size() && !by_version_.at(versions_[frame]).is_null();
        return known ? by_version_.at(versions_[frame]) : at_start_;
    }

    nlohmann::json bearing_on_results(const nlohmann::json& settings) const {
        nlohmann::json analysis = settings.value("analysis", nlohmann::json::object());
        analysis.erase("veto");
        // The files that they name need not be here.
        for (const char* stage : {"ncs", "tomography"}) {
            if (analysis.contains(stage) && setting_at(analysis[stage], "/enabled") != true) analysis.erase(stage);
        }
        nlohmann::json taken{{"analysis", analysis}};
        // The master describes the experiment as it was at the start.
        for (const char* group : {"detector", "geometry", "mask"}) {
            const nlohmann::json now = settings.value(group, nlohmann::json::object());
            const nlohmann::json before = at_start_.value(group, nlohmann::json::object());
            if (now != before) taken[group] = gained(group, before, now);
        }
        // Where it allows every value, the frames would otherwise decide anew.
        if (const auto least = setting_at(settings, "/detector/underload_value"); !least.is_null())
            taken["detector"]["underload_value"] = least;
        for (const auto& [source, file] : named_files_.items()) {
            replace_text(taken, Location{source}.file, Location{place_of(source)}.file);
            replace_text(taken, source, place_of(source));
        }
        return taken;
    }

    h5::Reader file_;
    nlohmann::json at_start_;
    nlohmann::json named_files_;
    std::vector<int64_t> versions_;                 // for each frame
    std::map<int64_t, nlohmann::json> by_version_;  // null for that of a frame without results
};

/// Gathers the masters of one run of `process`.
class StoredMasters {
public:
    void add(const Path& path, uint64_t first_frame) {
        std::map<uint64_t, nlohmann::json> stretches;
        std::string buffer;
        {
            const h5::Lock lock;
            const StoredMaster master{path};
            if (!master.is_ours()) return;
            stretches = master.stretches();
            buffer = master.buffer();
            master.add_checksums_to(all_.checksums);
            if (all_.stretches.empty()) all_.distance_was_set = master.distance_was_set();
            all_.is_buffer = master.is_buffer() && (all_.stretches.empty() || all_.is_buffer);
            if (const std::vector<double> values = master.monitor(); !values.empty()) {
                all_.monitor.resize(first_frame, NAN);
                all_.monitor.insert(all_.monitor.end(), values.begin(), values.end());
            }
        }
        take_buffer(path, buffer);
        for (auto& [frame, settings] : stretches) add_stretch(first_frame + frame, std::move(settings));
    }

    const StoredAnalysis& all() const { return all_; }

private:
    void take_buffer(const Path& master, std::string buffer) {
        try {
            if (!buffer.empty()) buffer = saxs::find_stored_buffer(master, buffer);
        } catch (const Error& error) {
            all_.buffer_fault = error.what();
        }
        if (!all_.stretches.empty() && buffer != buffer_ && all_.buffer_fault.empty())
            all_.buffer_fault = master.string() + " was recorded with another buffer than the masters before it";
        buffer_ = std::move(buffer);
    }

    void add_stretch(uint64_t first_frame, nlohmann::json settings) {
        settings["analysis"]["saxs"]["buffer"] = buffer_.empty() ? nlohmann::json{} : nlohmann::json(buffer_);
        StoredAnalysis::Stretch stretch{all_.stretches.empty() ? 0 : first_frame};
        for (const auto& [group, values] : settings.items()) {
            stretch.assignments.push_back(group + '=' +
                                          values.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
        }
        if (all_.stretches.empty() || all_.stretches.back().assignments != stretch.assignments)
            all_.stretches.push_back(std::move(stretch));
    }

    StoredAnalysis all_;
    std::string buffer_;
};

}  // namespace

StoredAnalysis read_stored_analysis(const std::vector<std::string>& inputs) {
    const auto is_whole_hdf5 = [](const std::string& input) {
        std::error_code error;
        return std::filesystem::is_regular_file(input, error) && is_hdf5(input);
    };
    if (std::ranges::none_of(inputs, is_whole_hdf5)) return {};
    StoredMasters masters;
    uint64_t first_frame = 0;
    for (const std::string& input : inputs) {
        try {
            if (is_whole_hdf5(input)) masters.add(input, first_frame);
        } catch (const std::exception& error) {
            fail("{}: its stored settings cannot be read, and --no-stored-settings does without them: {}", input,
                 error.what());
        }
        if (&input == &inputs.back()) break;
        for (const InputFile& file : list_input_files({input})) first_frame += file.survey().announced;
    }
    return masters.all();
}

}  // namespace beambroker

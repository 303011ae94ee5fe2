#include "app/cli/stored_analysis.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "input/files/hdf5_images.hpp"
#include "input/files/input_file.hpp"
#include "input/files/nexus.hpp"

namespace beambroker {
namespace {

constexpr const char* stored_settings_path = "/entry/beambroker/settings";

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

/// The settings that one master has stored.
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
        return std::ranges::any_of(
            std::array{"/geometry/file", "/geometry/poni_file", "/geometry/corner_mm", "/geometry/distance_mm"},
            [&](const char* pointer) { return !setting_at(at_start_, pointer).is_null(); });
    }

    nlohmann::json tell(StoredState& state, const Path& path, uint64_t first_frame) const {
        const auto of_frame = [this](uint64_t frame) -> const nlohmann::json& { return settings_of(frame); };
        return state.read({path, file_, first_frame, at_start_, of_frame});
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
        if (const auto kept = setting_at(at_start_, "/jungfrau/double_pixels"); !kept.is_null())
            taken["jungfrau"]["double_pixels"] = kept;
        if (const auto energy = setting_at(settings, "/jungfrau/photon_energy_keV");
            energy != setting_at(at_start_, "/jungfrau/photon_energy_keV"))
            taken["jungfrau"]["photon_energy_keV"] = energy;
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

void add_master(StoredAnalysis& all, const Path& path, uint64_t first_frame) {
    const h5::Lock lock;
    const StoredMaster master{path};
    if (!master.is_ours()) return;
    master.add_checksums_to(all.checksums);
    if (all.stretches.empty()) all.distance_was_set = master.distance_was_set();
    nlohmann::json replaced = nlohmann::json::object();
    for (const auto& state : all.states) replaced.update(master.tell(*state, path, first_frame));
    for (auto& [frame, settings] : master.stretches()) {
        settings["analysis"].update(replaced, true);
        StoredAnalysis::Stretch stretch{all.stretches.empty() ? 0 : first_frame + frame};
        for (const auto& [group, values] : settings.items()) {
            stretch.assignments.push_back(group + '=' +
                                          values.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
        }
        if (all.stretches.empty() || all.stretches.back().assignments != stretch.assignments)
            all.stretches.push_back(std::move(stretch));
    }
}

}  // namespace

StoredAnalysis read_stored_analysis(const std::vector<std::string>& inputs, const StoredStates& states) {
    const auto is_whole_hdf5 = [](const std::string& input) {
        std::error_code error;
        return std::filesystem::is_regular_file(input, error) && is_hdf5(input);
    };
    if (std::ranges::none_of(inputs, is_whole_hdf5)) return {};
    StoredAnalysis all{.states = states};
    uint64_t first_frame = 0;
    for (const std::string& input : inputs) {
        try {
            if (is_whole_hdf5(input)) add_master(all, input, first_frame);
        } catch (const std::exception& error) {
            fail("{}: its stored settings cannot be read, and --no-stored-settings does without them: {}", input,
                 error.what());
        }
        if (&input == &inputs.back()) break;
        for (const InputFile& file : list_input_files({input})) first_frame += file.survey().announced;
    }
    return all;
}

}  // namespace beambroker

#include "analysis/scattering/curve_analysis.hpp"
#include "app/cli/command_line.hpp"
#include "app/scattering/stored_buffer.hpp"
#include "app/scattering/tools.hpp"
#include "broker/series/broker.hpp"
#include "core/error.hpp"

namespace beambroker::saxs {
namespace {

/// The role, the buffer and the monitor's values of the series in stored masters.
class StoredReduction final : public StoredState {
    nlohmann::json read(const Master& master) override {
        const bool is_first = !std::exchange(has_read_, true);
        is_buffer_ = was_buffer(master) && (is_first || is_buffer_);
        if (const std::vector<double> values = monitor_of(master); !values.empty()) {
            monitor_.resize(master.first_frame, NAN);
            monitor_.insert(monitor_.end(), values.begin(), values.end());
        }
        std::string buffer = buffer_of(master);
        try {
            if (!buffer.empty()) buffer = find_stored_buffer(master.path, buffer);
        } catch (const Error& error) {
            buffer_fault_ = error.what();
        }
        if (!is_first && buffer != buffer_ && buffer_fault_.empty())
            buffer_fault_ = master.path.string() + " was recorded with another buffer than the masters before it";
        buffer_ = buffer;
        return {{"saxs", {{"buffer", buffer.empty() ? nlohmann::json{} : nlohmann::json(buffer)}}}};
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
        Preparation as_buffer;
        as_buffer.of_techniques->get<Prepared>()->is_buffer = true;
        broker.prepare(std::move(as_buffer));
    }

    void after_start(Broker& broker) const override {
        for (const CurrentSeries& series : broker.current_series())
            series.preparation->of_techniques->get<Prepared>()->monitor.set(0, monitor_);
    }

    /// The name of the one that was subtracted, or else of the one that was asked for. Empty for none.
    static std::string buffer_of(const Master& master) {
        const nlohmann::json asked = setting_at(master.at_start, "/analysis/saxs/buffer");
        if (setting_at(master.at_start, "/analysis/saxs/enabled") != true || !asked.is_string()) return {};
        const std::string subtracted = master.file.text("/entry/saxs/buffer");
        return subtracted.empty() ? asked.get<std::string>() : subtracted;
    }

    /// A buffer is the one kind of series whose average is not fitted.
    static bool was_buffer(const Master& master) {
        const auto average = nlohmann::json::parse(master.file.text("/entry/saxs/average/analysis"), nullptr, false);
        return average.is_object() && setting_at(average, "/fit").is_null() &&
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

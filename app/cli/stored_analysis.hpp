#pragma once

#include <functional>
#include <map>

#include <nlohmann/json.hpp>

#include "config/settings.hpp"
#include "core/non_copyable.hpp"
#include "hdf5/reader.hpp"

namespace beambroker {

class Broker;

/// Null if there is none. The masters of earlier versions lack the later settings.
inline nlohmann::json setting_at(const nlohmann::json& settings, const char* pointer) {
    return settings.value(nlohmann::json::json_pointer{pointer}, nlohmann::json{});
}

/// What a technique's results depended on besides the settings, such as the buffer that was subtracted.
class StoredState : public Interface {
public:
    struct Master {
        const Path& path;
        const h5::Reader& file;
        uint64_t first_frame;
        const nlohmann::json& at_start;  ///< the settings
        std::function<const nlohmann::json&(uint64_t frame)> settings_of;
    };

    /// Another, that has read nothing.
    virtual std::shared_ptr<StoredState> afresh() const = 0;
    /// For each master in turn. It gives settings of the group `analysis`, which take the place of the stored ones.
    virtual nlohmann::json read(const Master& master) = 0;
    /// Throws if the results cannot be made again. `load` gives the settings, with one more among the stored ones.
    virtual void check(const std::function<SettingsPtr(const std::string& assignment)>& load) const = 0;
    virtual void before_start(Broker& broker) const = 0;
    virtual void after_start(Broker& broker) const = 0;
};

using StoredStates = std::vector<std::shared_ptr<StoredState>>;

/// How the frames in masters of ours were analysed, so that `process` can make the same results again. Geometry, mask
/// and detector are in a master's description of the experiment, and nothing here belongs to the recording machine.
struct StoredAnalysis {
    /// Frames with the same settings, up to the next stretch.
    struct Stretch {
        uint64_t first_frame = 0;
        std::vector<std::string> assignments;
    };

    std::vector<Stretch> stretches;                ///< empty if no input is a master of ours
    bool distance_was_set = false;                 ///< by a setting, so it holds however unusual it is
    std::map<std::string, std::string> checksums;  ///< of the files that the stretches name, as far as they are known
    StoredStates states;
};

/// Frames are numbered through all inputs, as `open_inputs` numbers them.
StoredAnalysis read_stored_analysis(const std::vector<std::string>& inputs, const StoredStates& states);

}  // namespace beambroker

#include "broker/cli/commands.hpp"
#include "broker/cli/terminal.hpp"
#include "config/schema.hpp"

namespace beambroker::cli {

int check_config(const SettingsSources& sources, bool print, bool schema) {
    if (schema) {
        show(stdout, std::string{schema_text()});
        return exit_ok;
    }
    const SettingsPtr settings = load_settings(sources);
    show(stdout, print ? settings->json + '\n' : "the settings are valid\n");
    return exit_ok;
}

}  // namespace beambroker::cli

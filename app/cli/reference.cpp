// The man page and the shell's completion, made from the command line's own declarations.

#include <nlohmann/json.hpp>

#include "app/cli/commands.hpp"
#include "broker/control/commands.hpp"
#include "config/schema.hpp"
#include "core/identity.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

constexpr const char* man_head = R"(.TH BEAMBROKER 1 "" "beambroker {}"
.SH NAME
beambroker \- save, analyse and publish the frames of an X-ray detector
.SH SYNOPSIS
.B beambroker
.I command
.RI [ option ...]
.SH DESCRIPTION
.B beambroker serve
pulls frames from a detector or a camera, saves them under a NeXus master file, analyses them on the GPU or the CPU,
and publishes the results. Every series ends in a verdict that accounts for every frame.
.PP
Start with
.BR "beambroker demo" .
.B beambroker check\-config \-\-print
lists all settings. Below, a default stands in brackets.
.SH COMMANDS
)";

constexpr const char* man_tail = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
An error, whose cause is printed; also the verdict "failed".
.TP
.B 2
The command line is wrong.
.TP
.B 3
Frames are missing, or there is no lattice or no fit.
.TP
.B 75
The daemon wants to be started again.
.SH ENVIRONMENT
.TP
.B BEAMBROKER_TOKEN_FILE
The file with the token, for ctl.
.TP
.B BEAMBROKER_FFT_BACKEND
Overrides compute.fft_backend.
.SH FILES
.TP
.I /etc/beambroker/beambroker.json
The settings of the systemd service.
.SH SEE ALSO
The manual is in
.I share/doc/beambroker
under the installation's prefix, and example settings in
.IR share/beambroker .
)";

constexpr const char* bash_frame = R"(# Completion for beambroker, from `beambroker generate bash`.
_beambroker() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} words= options=
    case $COMP_CWORD:${{COMP_WORDS[1]}}:$before in
    1:*) words='{commands}' ;;
    2:ctl:*) words='{requests}' ;;
    *:--set | *:ctl:set) words='{settings}'; compopt -o nospace 2>/dev/null ;;
{choices}    esac
    case ${{COMP_WORDS[1]}} in
{options}    esac
    [[ $word != -* ]] || words="$options --help"
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _beambroker beambroker
)";

struct OptionHelp {
    std::vector<std::string> names;  ///< "-c" and "--config"; none for a positional word
    std::string value;               ///< what it takes, or empty
    std::vector<std::string> choices;
    std::string description;
};

std::vector<OptionHelp> options_of(const CLI::App& app) {
    std::vector<OptionHelp> options;
    for (const CLI::Option* option : app.get_options()) {
        if (option == app.get_help_ptr()) continue;
        OptionHelp help{.description = option->get_description()};
        for (const std::string& name : option->get_snames()) help.names.push_back("-" + name);
        for (const std::string& name : option->get_lnames()) help.names.push_back("--" + name);
        // Such as "TEXT:{a,b}".
        const std::string type = option->get_type_name();
        if (option->get_expected_max() > 0)
            help.value = help.names.empty() ? option->get_name() : type.substr(0, type.find(':'));
        if (const size_t list = type.find('{'); list != std::string::npos) {
            help.choices = CLI::detail::split(type.substr(list + 1, type.find('}') - list - 1), ',');
        }
        if (!option->get_default_str().empty() && !help.value.empty())
            help.description += " [" + option->get_default_str() + ']';
        options.push_back(std::move(help));
    }
    for (const CLI::App* group : app.get_subcommands(nullptr))
        std::ranges::move(options_of(*group), std::back_inserter(options));
    return options;
}

std::string roff(const std::string& text) {
    return "\\&" + replace_all(replace_all(text, "\\", "\\e"), "-", "\\-");
}

void add_keys(const nlohmann::json& group, const std::string& path, std::vector<std::string>& keys) {
    for (const auto& [key, value] : group.items()) {
        if (value.is_object() && !value.empty()) {
            add_keys(value, path + key + '.', keys);
        } else {
            keys.push_back(path + key + '=');
        }
    }
}

std::string man_page(const CLI::App& program) {
    std::string page = fmt::format(man_head, program_version());
    for (const CLI::App* command : program.get_subcommands(nullptr)) {
        page += fmt::format(".SS {}\n{}.\n", roff(command->get_name()), roff(command->get_description()));
        for (const OptionHelp& option : options_of(*command)) {
            const std::string value = option.choices.empty() ? option.value : join(option.choices, "|");
            page += fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}\n", roff(join(option.names, ", ")),
                                option.names.empty() ? "" : " ", replace_all(roff(value), "|", "|\\:"),
                                roff(option.description));
        }
    }
    return page + man_tail;
}

std::string bash_completion(const CLI::App& program, const DeclarationsPtr& techniques) {
    std::vector<std::string> names;
    std::string choices;
    std::string options;
    for (const CLI::App* command : program.get_subcommands(nullptr)) {
        const std::string& name = names.emplace_back(command->get_name());
        std::vector<std::string> flags;
        for (const OptionHelp& option : options_of(*command)) {
            flags.insert(flags.end(), option.names.begin(), option.names.end());
            if (option.choices.empty()) continue;
            choices += fmt::format("    *:{}:{}) words='{}' ;;\n", name,
                                   option.names.empty() ? name : option.names.back(), join(option.choices, " "));
        }
        options += fmt::format("    {}) options='{}' ;;\n", name, join(flags, " "));
    }
    std::vector<std::string> requests;
    for (const CommandOutline& request : command_outlines(techniques_of(techniques))) requests.push_back(request.name);
    std::vector<std::string> settings;
    add_keys(SettingsSchema{techniques}.defaults(), "", settings);
    return fmt::format(fmt::runtime(bash_frame), fmt::arg("commands", join(names, " ")),
                       fmt::arg("requests", join(requests, " ")), fmt::arg("settings", join(settings, " ")),
                       fmt::arg("choices", choices), fmt::arg("options", options));
}

}  // namespace

void add_generate(CommandLine& line) {
    auto& what = line.keep<std::string>();
    auto& command = line.command("generate", "Print the man page, or the completion for bash", [&] {
        show(stdout, what == "man" ? man_page(line.app) : bash_completion(line.app, line.sources.declarations));
        return exit_ok;
    });
    command.add_option("what", what, "Which of them")->required()->check(CLI::IsMember({"man", "bash"}));
}

}  // namespace beambroker::cli

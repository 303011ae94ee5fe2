#include <csignal>
#include <fstream>

#include <sys/prctl.h>
#include <unistd.h>

#include "broker/host/host.hpp"

namespace beambroker::host {

int run_process(const SettingsSources& sources) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "bb-analysis");
    // A terminal, systemd and mpirun send these to both processes, but the recording process decides when this ends.
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGPIPE}) std::ignore = std::signal(number, SIG_IGN);
    std::ofstream{"/proc/self/oom_score_adj"} << 1000;
    // A fresh process may have memory again, whereas going on would leave holes in the results.
    std::set_new_handler([] { _exit(exit_without_memory); });

    link::Channel channel{process_descriptor};
    serve(channel, sources, [&](link::Ending ending) {
        channel.tell(std::move(ending));
        channel.flush();
        _exit(1);
    });
    return 0;
}

}  // namespace beambroker::host

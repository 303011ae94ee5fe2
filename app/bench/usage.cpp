#include "app/bench/usage.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include <fmt/core.h>
#include <unistd.h>

#include "core/resident_memory.hpp"
#include "input/stream/ingest.hpp"

namespace beambroker::bench {
namespace {

std::string job_of(std::string name) {
    if (name.starts_with(fmt::format("{}/", Ingest::context_number))) return "zmq-receive";
    if (name.starts_with(fmt::format("{}/", sender_context))) return "sender-zmq";
    if (name.starts_with(fmt::format("{}/", listener_context))) return "listener-zmq";
    if (name.starts_with("ZMQbg")) return "zmq-publish";
    name.erase(name.find_last_not_of("-0123456789") + 1);
    return name;
}

}  // namespace

double resident_MB(int analysis_pid) {
    return static_cast<double>(resident_bytes_with(analysis_pid)) / 1e6;
}

std::map<std::string, ThreadMeter::Reading> ThreadMeter::read() const {
    const auto ticks_per_s = static_cast<double>(sysconf(_SC_CLK_TCK));
    std::map<std::string, Reading> readings;
    std::error_code ignored;
    std::vector<std::filesystem::directory_entry> tasks;
    for (const int pid : {getpid(), analysis_pid_})
        std::ranges::copy(std::filesystem::directory_iterator{"/proc/" + std::to_string(pid) + "/task", ignored},
                          std::back_inserter(tasks));
    for (const auto& task : tasks) {
        std::string line;
        std::ifstream file{task.path() / "stat"};
        if (!std::getline(file, line)) continue;
        const size_t name_begins = line.find('(') + 1;
        const size_t name_ends = line.rfind(')');
        std::istringstream rest{line.substr(name_ends + 1)};
        const std::vector<std::string> fields{std::istream_iterator<std::string>{rest}, {}};
        // Numbered as in proc(5).
        const auto field = [&](size_t number) { return std::stod(fields.at(number - 3)); };
        readings[task.path().filename()] = {line.substr(name_begins, name_ends - name_begins), field(14) / ticks_per_s,
                                            field(15) / ticks_per_s, field(10)};
    }
    return readings;
}

std::vector<ThreadLoad> ThreadMeter::loads(uint64_t frames, double seconds) const {
    std::map<std::string, std::vector<Reading>> jobs;
    for (const auto& [id, now] : read()) {
        const Reading before = before_.contains(id) ? before_.at(id) : Reading{};
        jobs[job_of(now.name)].push_back(
            {{}, now.user_s - before.user_s, now.system_s - before.system_s, now.faults - before.faults});
    }
    std::vector<ThreadLoad> all;
    for (const auto& [job, threads] : jobs) {
        Reading sum;
        double busiest_s = 0;
        for (const Reading& thread : threads) {
            sum = {{}, sum.user_s + thread.user_s, sum.system_s + thread.system_s, sum.faults + thread.faults};
            busiest_s = std::max(busiest_s, thread.user_s + thread.system_s);
        }
        const double cpu_s = sum.user_s + sum.system_s;
        if (cpu_s <= 0) continue;
        const auto count = static_cast<double>(frames);
        all.push_back({job, 1e6 * cpu_s / count, sum.system_s / cpu_s, busiest_s / seconds, sum.faults / count});
    }
    std::ranges::sort(all, std::greater{}, &ThreadLoad::busiest_share);
    return all;
}

}  // namespace beambroker::bench

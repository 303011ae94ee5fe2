#pragma once

#include <future>
#include <set>

#include "broker/supervisor/child.hpp"
#include "broker/supervisor/frame_feed.hpp"
#include "core/task_thread.hpp"

namespace beambroker {

/// What the status shows of the analysis.
struct AnalysisStatus {
    link::State state;  ///< the fallbacks are those of all processes so far
    int pid = 0;
    uint64_t restarts = 0;
    bool gpu_given_up = false;
    QueueFill queue;
};

/// Runs the analysis in another process, and replaces that whenever it ends or hangs. Any thread may call any member,
/// and only `ask` waits for it.
class AnalysisProcess : NonCopyable {
public:
    struct Options {
        Mode mode = Mode::offline;
        /// For a program whose `main` does not know `host::process_word`, or that has nothing to record, a thread of
        /// this process stands in.
        bool own_process = false;
        bool may_probe = true;
        std::optional<bool> probes_fft;                        ///< unless the settings say
        std::function<PixelMap(const std::string&)> read_map;  ///< for that thread
        HostShare share;
        size_t ranks = 1;
        size_t other_workers = 0;
        std::function<void(size_t rank, link::ToWorkers)> to_rank;  ///< it must not wait
    };

    /// Waits for the first process, and throws if that cannot start.
    AnalysisProcess(SettingsPtr settings, Options options, Problems& problems);
    ~AnalysisProcess();

    /// The process knows it for as long as it lives. Gives its number.
    uint64_t add(const std::shared_ptr<AnalysisClient>& client);
    /// A client has something new to `sync`.
    void wake();
    /// A client has frames to catch up with.
    void wake_catch_up() { catch_up_thread_.hurry(); }
    FrameFeed& feed() { return feed_; }
    /// It is lost if there is no process.
    void tell(link::ToAnalysis message);
    /// Gives nothing if no process has answered by then, and throws the error of one that has.
    std::optional<link::Answer> ask(const std::function<link::Question(link::Sharer&)>& question, double limit_s);
    /// The same, but it throws for want of an answer.
    link::Answer require(const std::function<link::Question(link::Sharer&)>& question, double limit_s);

    /// From now on, no frame is analysed.
    void skip_the_rest();
    bool skipping() const { return skipping_; }
    /// It is valid once that is so.
    Clock::time_point skipping_since() const { return skipping_since_; }
    void note_finished() { last_finished_ = Clock::now(); }
    Clock::time_point last_finished() const { return last_finished_; }
    bool is_running() const;
    bool is_live() const { return options_.mode == Mode::live; }
    uint64_t frames_analysed() const { return feed_.frames_analysed() + analysed_again_; }
    AnalysisStatus status() const;
    /// Those of `own`, and those that the process has.
    Problems::Summary with_problems(const Problems& own) const;

private:
    using Clients = std::map<uint64_t, std::shared_ptr<AnalysisClient>>;

    void supervise();
    /// Until it ends.
    Death attend(uint64_t epoch, bool cpu_only);
    void hear(const std::shared_ptr<AnalysisLink>& process, link::FromAnalysis message);
    void note(const std::shared_ptr<AnalysisLink>& process, link::State state);
    void remember(link::Memento memento);
    void sync(AnalysisLink& process);
    /// Has the requests' thread do it, after a `sync`, if there is a process.
    void with_process(std::function<void(AnalysisLink&)> work);
    void catch_up();
    Clients clients() const;

    const SettingsPtr settings_;
    const Options options_;
    const SettingsSources sources_;
    Problems& problems_;
    std::atomic<bool> skipping_ = false;
    std::atomic<Clock::time_point> skipping_since_;
    std::atomic<Clock::time_point> last_finished_;
    std::atomic<bool> stopping_ = false;
    std::atomic<uint64_t> analysed_again_ = 0;
    std::atomic<bool> unsynced_ = false;

    mutable std::mutex mutex_;
    std::condition_variable changed_;
    std::shared_ptr<AnalysisLink> starting_;
    std::shared_ptr<AnalysisLink> process_;  // once it has started
    std::optional<std::string> first_failure_;
    AnalysisStatus status_;
    std::vector<uint64_t> earlier_fallbacks_ = std::vector<uint64_t>(gpu::all_fallbacks.size());
    std::map<uint64_t, std::weak_ptr<AnalysisClient>> clients_;
    uint64_t numbered_ = 0;
    std::multimap<uint64_t, link::Memento> mementos_;  // by series
    std::map<uint64_t, std::promise<link::Answer>> asked_;

    std::mutex sync_mutex_;
    uint64_t synced_epoch_ = 0;
    std::set<uint64_t> synced_clients_;
    link::Pace pace_;

    FrameFeed feed_;
    TaskThread requests_thread_{"analysis-ask", bounded_elsewhere};
    Periodic catch_up_thread_{"catch-up", std::chrono::milliseconds{50}, [this] { catch_up(); }};
    std::jthread supervisor_;
};

}  // namespace beambroker

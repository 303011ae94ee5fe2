#pragma once

#include <condition_variable>
#include <deque>

#include "broker/link/shared_memory.hpp"
#include "broker/supervisor/client.hpp"

namespace beambroker {

/// The frames that wait for the analysis process, and those that it has. Its threads copy each chunk into a slot of
/// shared memory, which is the only copy on the way to the GPU. Any thread may call any member, and none waits for that
/// process.
class FrameFeed : NonCopyable {
public:
    struct Options {
        size_t capacity_bytes = 0;  ///< of each rank's frames
        bool copies = false;        ///< otherwise both sides are one process
        bool strict_order = false;  ///< otherwise jobs without pixels overtake the rest
    };

    /// `sync` is called before each job is sent.
    FrameFeed(Options options, std::function<void(AnalysisLink&)> sync);
    ~FrameFeed();

    /// False if too much is waiting.
    bool try_submit(AnalysisJob job);
    /// A frame that is `late` goes only when no other waits. The caller bounds these jobs.
    void submit(AnalysisJob job);
    bool has_room_for_late() const;
    bool has_suspects() const;
    /// Returns the jobs that match to their clients: those that wait, and with `also_sent` the others too.
    void withdraw(const std::function<bool(const AnalysisJob&)>& matches, bool also_sent = false);

    void connect(const std::shared_ptr<AnalysisLink>& process, const link::State& state);
    /// After its channel has been shut. Its frames wait for the next process.
    void disconnect(const Death& death);
    void hear(link::Result answer);
    void hear(const link::Refused& answer);

    /// Of this rank's frames that wait.
    QueueFill fill() const;
    bool behind() const { return fill().bytes > options_.capacity_bytes / 2; }
    uint64_t frames_analysed() const { return frames_analysed_; }

private:
    struct Entry {
        AnalysisJob job;
        size_t bytes = 0;      ///< that count against its rank
        bool suspect = false;  ///< processes have ended while they had this frame, so it goes alone
        int faults = 0;
        int other_ends = 0;            ///< by a kill, or for lack of memory
        uint64_t analysed_before = 0;  ///< frames, when the first of those ended
        std::optional<size_t> slot;

        size_t rank() const { return job.frame->message.proxy ? job.frame->message.proxy->rank : 0; }
        bool has_pixels() const { return job.request.outcome == Outcome::analysed && rank() == 0; }
        ByteSpan chunk() const { return job.frame->images.front().chunk.view; }
    };

    /// One chunk on its way into a slot, in pieces that any of the threads may take.
    struct Copy {
        Copy(ByteSpan chunk, uint8_t* slot) : from{chunk}, to{slot} {}

        ByteSpan from;
        uint8_t* to;
        std::atomic<size_t> taken = 0;
        std::atomic<size_t> done = 0;

        void help();
    };

    void enqueue(Entry entry);
    std::deque<Entry>* next_queue();
    bool needs_another_thread();
    void feed();
    void copy(ByteSpan from, uint8_t* to);
    void send_ready(AnalysisLink& process, std::unique_lock<std::mutex>& lock);
    link::Pixels hand_over(const EncodedImage& image, size_t slot);
    /// Gives the reason if the frame is not to be tried again.
    std::optional<std::string> blame(Entry& entry, const Death& death) const;
    std::optional<Entry> take_sent(uint64_t job);

    const Options options_;
    const std::function<void(AnalysisLink&)> sync_;
    std::atomic<uint64_t> frames_analysed_ = 0;

    mutable std::mutex mutex_;
    std::condition_variable has_work_;
    std::condition_variable all_sent_;
    bool stopping_ = false;
    std::shared_ptr<AnalysisLink> process_;
    size_t workers_ = 1;
    std::deque<Entry> without_pixels_;
    std::deque<Entry> live_;
    std::deque<Entry> late_;
    std::map<size_t, size_t> bytes_by_rank_;
    std::map<uint64_t, Entry> sent_;
    uint64_t numbered_ = 0;
    uint64_t sent_up_to_ = 0;
    std::map<uint64_t, link::Analyse> ready_;  // they go in the order of their numbers
    bool sending_ = false;
    size_t busy_threads_ = 0;
    std::shared_ptr<Copy> copy_;  // that idle threads may help with
    size_t frames_out_ = 0;
    size_t bytes_out_ = 0;
    bool suspect_is_out_ = false;
    std::deque<std::shared_ptr<link::SharedMemory>> slots_;  // each is used by the job that has it
    std::vector<size_t> free_slots_;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker

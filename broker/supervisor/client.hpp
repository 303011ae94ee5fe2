#pragma once

#include "broker/link/channel.hpp"
#include "broker/link/sharer.hpp"

namespace beambroker {

/// The way to one analysis process.
struct AnalysisLink {
    AnalysisLink(int descriptor, uint64_t its_epoch) : channel{descriptor}, epoch{its_epoch} {}

    /// For want of memory it ends that process, since the next is told all from the start.
    template <class Step>
    void attempt(const Step& step) try {
        step();
    } catch (const std::bad_alloc&) {
        channel.shut();
    }

    link::Channel channel;
    const uint64_t epoch;  ///< 1 for the first process
    link::Sharer sharer{[this](link::Sharing sharing) { channel.send(std::move(sharing)); }, 0};
};

/// How an analysis process ended.
struct Death {
    enum class Cause {
        fault,  ///< it crashed, hung at its work or lost its GPU, which its frames or series may have brought about
        no_memory,
        outside,  ///< it was killed or stopped
    };

    Cause cause = Cause::fault;
    std::string reason;
    double lived_s = 0;
    bool while_finishing = false;  ///< a series, which is then the first to be suspected
};

class AnalysisClient;

struct AnalysisJob {
    std::shared_ptr<AnalysisClient> client;
    FramePtr frame;
    link::Analyse request;  ///< without the frame
    // On another rank, those of rank 0.
    uint64_t own_number = 0;
    uint64_t group = 0;
};

/// Whoever has frames analysed: a series, or on another rank the work that rank 0 asks for. It holds all that an
/// analysis process must know, so that it can tell the next one too. Any thread may call any member.
class AnalysisClient : public Interface {
public:
    /// Sends what that process has not been told yet. It has one caller at a time, which may wait.
    virtual void sync(AnalysisLink& process, uint64_t number) = 0;

    // Each job ends in one of these three.
    virtual void done(const AnalysisJob& job, link::Result answer) = 0;
    virtual void returned(const AnalysisJob& job) = 0;
    /// Several processes have ended at its frame.
    virtual void proved_fatal(const AnalysisJob& job, const std::string& reason) = 0;

    // NOLINTBEGIN(performance-unnecessary-value-param): whoever wants them keeps them
    virtual void hear(link::FromSeries /*message*/) {}
    virtual void hear(link::Gathered /*sums*/) {}
    // NOLINTEND(performance-unnecessary-value-param)
    /// Whether the process is at the work on its whole series.
    virtual bool is_finishing() const { return false; }
    /// After the jobs of that process have been dealt with.
    virtual void lose(const Death& death) = 0;
    /// The program is stopping, and has no more time for frames.
    virtual void give_up() = 0;
    /// Sees to one frame that missed its turn. It has one caller, which may wait. False if there is nothing to do now.
    virtual bool catch_up() { return false; }
};

}  // namespace beambroker

#pragma once

#include <future>

#include "broker/cluster/held_frames.hpp"
#include "core/non_copyable.hpp"
#include "writer/part_files.hpp"

namespace beambroker::ranks {

/// On a rank other than 0: its part of each series. One thread gives it requests, and none of them waits for the disk.
class MemberFiles : NonCopyable {
public:
    /// `writer` is null if nothing is saved. `report` is called before rank 0 is told that a part is finished.
    MemberFiles(Network& network, HeldFrames& held, Writer* writer, std::function<void()> report)
        : network_{network}, held_{held}, writer_{writer}, report_{std::move(report)} {}
    /// After the last request. It waits for what the lanes have been given.
    ~MemberFiles();

    void obey(const to_member::OpenPart& request);
    void obey(const to_member::Name& request);
    void obey(const to_member::Write& request);
    void obey(const to_member::Keep& request);
    void obey(const to_member::KeepStray& request);
    void obey(const to_member::Seal& request);
    void obey(const to_member::Finish& request);
    void obey(const to_member::ClosePart& request);

private:
    struct Series {
        SeriesRecord record;
        std::optional<PartFiles> files;
    };

    SeriesPaths ask_name(uint64_t series, const FileAccess& access);

    Network& network_;
    HeldFrames& held_;
    Writer* writer_;
    const std::function<void()> report_;

    std::mutex mutex_;
    std::map<uint64_t, std::promise<to_member::Name>> asking_;
    bool dismissed_ = false;

    std::map<uint64_t, std::shared_ptr<Series>> series_;
    TaskThread store_thread_{"store", bounded_elsewhere};
};

}  // namespace beambroker::ranks

#pragma once

#include <future>

#include "broker/ranks/held_frames.hpp"
#include "writer/frame_reader.hpp"
#include "writer/part_files.hpp"

namespace beambroker::ranks {

/// On a rank other than 0: its part of each series. One thread gives it orders, and none of them waits for the disk.
class MemberFiles {
public:
    /// `writer` is null if nothing is saved. `report` is called before rank 0 is told that a part is finished.
    MemberFiles(Network& network, HeldFrames& held, Writer* writer, std::function<void()> report)
        : network_{network}, held_{held}, writer_{writer}, report_{std::move(report)} {}
    /// After the last order. It waits for what the lanes have been given.
    ~MemberFiles();
    MemberFiles(const MemberFiles&) = delete;
    MemberFiles& operator=(const MemberFiles&) = delete;

    void obey(const order::OpenPart& order);
    void obey(const order::Name& order);
    void obey(const order::Write& order);
    void obey(const order::Keep& order);
    void obey(const order::KeepStray& order);
    void obey(const order::Seal& order);
    void obey(const order::Finish& order);
    void obey(const order::ClosePart& order);

    /// For one other thread to call. It throws if the frame cannot be read.
    std::function<Frame()> reader_of(uint64_t series, uint64_t id) const;

private:
    struct Series {
        SeriesRecord record;
        std::optional<PartFiles> files;
        std::optional<FrameReader> reader;
    };

    SeriesPaths ask_name(uint64_t series, const FileAccess& access);

    Network& network_;
    HeldFrames& held_;
    Writer* writer_;
    const std::function<void()> report_;

    std::mutex mutex_;
    std::map<uint64_t, std::promise<order::Name>> asking_;
    bool dismissed_ = false;

    std::map<uint64_t, std::shared_ptr<Series>> series_;
    TaskThread store_thread_{"store", bounded_elsewhere};
};

}  // namespace beambroker::ranks

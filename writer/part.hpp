#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/frame.hpp"
#include "core/non_copyable.hpp"
#include "core/pending_work.hpp"
#include "writer/flush_ledger.hpp"
#include "writer/journal.hpp"
#include "writer/series_record.hpp"

namespace beambroker {

/// One rank's share of the frames of a series, on their way into that rank's files. A single process has one part.
/// Nothing here throws, and only `finish` may wait.
class Part : public Interface {
public:
    /// What a failure puts in doubt. After a failed `flush`, that is also what had been written.
    enum class Stake { frames, flush, other };
    enum class Aside { rejected, extra };

    /// Any thread may call these, and only the first may wait.
    struct Listener {
        std::function<SeriesPaths()> paths;  ///< the series'; it throws if its files cannot be created
        std::function<void(uint64_t frame_id, bool vetoed)> written;
        std::function<void(const FlushLedger::Batch&)> flushed;
        std::function<void(uint64_t file, bool whole)> sealed;
        std::function<void(Stake, const std::string& error)> failed;
    };

    /// Of a `vetoed` frame it records that it came, and when, but not its pixels.
    virtual void write(const FramePtr& frame, bool vetoed) = 0;
    virtual void keep(Aside where, const RawMessage& message, const std::string& reason) = 0;
    /// That file gets no more frames.
    virtual void seal(uint64_t file, uint64_t rows, const StoredFormat& format) = 0;
    /// The series gets no more, and has `rows` rows. It lets go of `ticket` once all is sealed and flushed.
    virtual void finish(uint64_t rows, const StoredFormat& format, PendingWork::Ticket ticket) = 0;
};

/// The parts that ranks from 1 on write.
class OtherParts : public Interface {
public:
    /// With this one.
    virtual size_t ranks() const = 0;
    virtual std::unique_ptr<Part> open(size_t rank, const SeriesRecord& record, Part::Listener listener) = 0;
    /// As Writer::keep_stray, for a message that has a proxy.
    virtual void keep_stray(const Proxy& proxy, const std::string& reason) = 0;
};

}  // namespace beambroker

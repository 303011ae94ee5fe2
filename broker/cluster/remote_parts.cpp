#include "broker/cluster/remote_parts.hpp"

namespace beambroker::ranks {
namespace {

/// A part needs only the frames' shape, and masks are large.
Bytes encode_for_part(const SeriesRecord& record) {
    const SeriesHeader& whole = *record.header;
    SeriesHeader header{.key = whole.key,
                        .frame_count = whole.frame_count,
                        .width = whole.width,
                        .height = whole.height,
                        .limits = whole.limits};
    if (whole.links) header.links.emplace();
    for (const Channel& channel : whole.channels) header.channels.push_back({channel.name});
    return encode_record({.header = std::make_shared<const SeriesHeader>(std::move(header)),
                          .frames_per_file = record.frames_per_file,
                          .access = record.access,
                          .ranks = record.ranks});
}

}  // namespace

class RemoteParts::Remote final : public Part {
public:
    Remote(RemoteParts& all, size_t rank, Listener its_listener)
        : listener{std::move(its_listener)}, all_{all}, rank_{rank} {
        const std::lock_guard lock{all_.mutex_};
        series = ++all_.opened_;
        all_.parts_[series] = this;
    }
    // NOLINTNEXTLINE(bugprone-exception-escape): only a variant without a value would throw, and a request has one
    ~Remote() override {
        {
            const std::lock_guard lock{all_.mutex_};
            all_.parts_.erase(series);
        }
        uses.wait();
        tell(to_member::ClosePart{series});
    }

    void write(const FramePtr& frame, bool vetoed) override {
        tell(to_member::Write{series, Placement::of(*frame), vetoed});
    }
    void keep(Aside where, const RawMessage& message, const std::string& reason) override {
        tell(to_member::Keep{series, message.proxy->ticket, where, reason});
    }
    void seal(uint64_t file, uint64_t rows, const StoredFormat& format) override {
        tell(to_member::Seal{series, file, rows, format});
    }
    void finish(uint64_t rows, const StoredFormat& format, PendingWork::Ticket ticket) override {
        {
            const std::lock_guard lock{all_.mutex_};
            finishing = std::move(ticket);
        }
        tell(to_member::Finish{series, rows, format});
    }

    const Listener listener;
    uint64_t series = 0;
    PendingWork uses;
    PendingWork::Ticket finishing;  ///< under the mutex

private:
    void tell(const ToMember& request) const { send(all_.network_, rank_, request); }

    RemoteParts& all_;
    size_t rank_;
};

std::unique_ptr<Part> RemoteParts::open(size_t rank, const SeriesRecord& record, Part::Listener listener) {
    auto part = std::make_unique<Remote>(*this, rank, std::move(listener));
    send(network_, rank, to_member::OpenPart{part->series, encode_for_part(record)});
    return part;
}

void RemoteParts::keep_stray(const Proxy& proxy, const std::string& reason) {
    send(network_, proxy.rank, to_member::KeepStray{proxy.ticket, reason});
}

void RemoteParts::with_part(uint64_t series, const std::function<void(Remote&)>& use) {
    std::unique_lock lock{mutex_};
    const auto found = parts_.find(series);
    if (found == parts_.end()) return;
    Remote& part = *found->second;
    const PendingWork::Ticket ticket = part.uses.add();
    lock.unlock();
    use(part);
}

void RemoteParts::hear(size_t rank, const to_leader::AskName& report) {
    naming_thread_.post([this, rank, series = report.series] {
        to_member::Name answer{.series = series, .error = "the series is over"};
        try {
            with_part(series, [&](Remote& part) {
                const SeriesPaths paths = part.listener.paths();
                answer = {series, paths.directory, paths.name};
            });
        } catch (const std::exception& error) {
            answer.error = error.what();
        }
        send(network_, rank, answer);
    });
}

void RemoteParts::hear(size_t /*rank*/, const to_leader::Written& report) {
    with_part(report.series, [&](Remote& part) { part.listener.written(report.id, report.vetoed); });
}

void RemoteParts::hear(size_t /*rank*/, const to_leader::Flushed& report) {
    with_part(report.series, [&](Remote& part) { part.listener.flushed(report.batch); });
}

void RemoteParts::hear(size_t /*rank*/, const to_leader::Sealed& report) {
    with_part(report.series, [&](Remote& part) { part.listener.sealed(report.file, report.whole); });
}

void RemoteParts::hear(size_t /*rank*/, const to_leader::Faulted& report) {
    with_part(report.series, [&](Remote& part) { part.listener.failed(report.stake, report.error); });
}

void RemoteParts::hear(size_t /*rank*/, const to_leader::Finished& report) {
    const std::lock_guard lock{mutex_};
    if (const auto found = parts_.find(report.series); found != parts_.end()) found->second->finishing.reset();
}

}  // namespace beambroker::ranks

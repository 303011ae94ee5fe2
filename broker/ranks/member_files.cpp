#include "broker/ranks/member_files.hpp"

#include "core/error.hpp"

namespace beambroker::ranks {
namespace {

constexpr const char* no_name = "rank 0 left before it had named the series";

}  // namespace

MemberFiles::~MemberFiles() {
    const std::lock_guard lock{mutex_};
    dismissed_ = true;
    for (auto& [series, answer] : asking_) answer.set_value({.error = no_name});
}

// A part asks once at a time, and again only after a failure, as a part on rank 0 does.
SeriesPaths MemberFiles::ask_name(uint64_t series, const FileAccess& access) {
    std::unique_lock lock{mutex_};
    if (dismissed_) throw Error{no_name};
    std::future<order::Name> answered = asking_[series].get_future();
    lock.unlock();
    send(network_, news::AskName{series});
    const order::Name answer = answered.get();
    if (!answer.error.empty()) throw Error{answer.error};
    return {answer.directory, answer.name, access};
}

void MemberFiles::obey(const order::Name& order) {
    const std::lock_guard lock{mutex_};
    asking_.at(order.series).set_value(order);
    asking_.erase(order.series);
}

void MemberFiles::obey(const order::OpenPart& order) {
    const uint64_t number = order.series;
    const auto series = std::make_shared<Series>();
    series->record = decode_record(order.record);
    const Part::Listener listener{
        [this, number, access = series->record.access] { return ask_name(number, access); },
        [this, number](uint64_t id, bool vetoed) { send(network_, news::Written{number, id, vetoed}); },
        [this, number](const FlushLedger::Batch& batch) { send(network_, news::Flushed{number, batch}); },
        [this, number](uint64_t file, bool whole) { send(network_, news::Sealed{number, file, whole}); },
        [this, number](Part::Stake stake, const std::string& error) {
            send(network_, news::Faulted{number, stake, error});
        }};
    series->files.emplace(*writer_, series->record, network_.rank(), listener);
    series_[number] = series;
}

void MemberFiles::obey(const order::Write& order) {
    PartFiles& files = *series_.at(order.series)->files;
    const auto [frame, error] = held_.use(order.placement, HeldFrames::Use::write);
    if (error.empty()) {
        files.write(frame, order.vetoed);
    } else if (frame->message.size() > 0) {
        files.keep(Part::Aside::rejected, frame->message, fmt::format("frame {}: {}", frame->id, error));
    }
}

void MemberFiles::obey(const order::Keep& order) {
    series_.at(order.series)->files->keep(order.where, held_.message(order.ticket), order.reason);
}

void MemberFiles::obey(const order::KeepStray& order) {
    if (writer_ != nullptr) writer_->keep_stray(held_.message(order.ticket), order.reason);
}

void MemberFiles::obey(const order::Seal& order) {
    series_.at(order.series)->files->seal(order.file, order.rows, order.format);
}

void MemberFiles::obey(const order::Finish& order) {
    store_thread_.post([this, order, series = series_.at(order.series)] {
        series->files->finish(order.rows, order.format, nullptr);
        report_();
        send(network_, news::Finished{order.series});
    });
}

void MemberFiles::obey(const order::ClosePart& order) {
    // Letting go of it may wait.
    store_thread_.post([series = std::move(series_.at(order.series))] {});
    series_.erase(order.series);
}

std::function<Frame()> MemberFiles::reader_of(uint64_t series, uint64_t id) const {
    return [of = series_.at(series), id] {
        if (!of->reader) of->reader.emplace(of->record, of->files->paths());
        std::optional<Frame> frame = of->reader->read(id);
        if (!frame) fail("frame {} is not in the file that it was written to", id);
        return std::move(*frame);
    };
}

}  // namespace beambroker::ranks

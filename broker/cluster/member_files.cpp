#include "broker/cluster/member_files.hpp"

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
    std::future<to_member::Name> answered = asking_[series].get_future();
    lock.unlock();
    send(network_, to_leader::AskName{series});
    const to_member::Name answer = answered.get();
    if (!answer.error.empty()) throw Error{answer.error};
    return {answer.directory, answer.name, access};
}

void MemberFiles::obey(const to_member::Name& request) {
    const std::lock_guard lock{mutex_};
    asking_.at(request.series).set_value(request);
    asking_.erase(request.series);
}

void MemberFiles::obey(const to_member::OpenPart& request) {
    const uint64_t number = request.series;
    const auto series = std::make_shared<Series>();
    series->record = decode_record(request.record);
    const Part::Listener listener{
        [this, number, access = series->record.access] { return ask_name(number, access); },
        [this, number](uint64_t id, bool vetoed) { send(network_, to_leader::Written{number, id, vetoed}); },
        [this, number](const FlushLedger::Batch& batch) { send(network_, to_leader::Flushed{number, batch}); },
        [this, number](uint64_t file, bool whole) { send(network_, to_leader::Sealed{number, file, whole}); },
        [this, number](Part::Stake stake, const std::string& error) {
            send(network_, to_leader::Faulted{number, stake, error});
        }};
    series->files.emplace(*writer_, series->record, network_.rank(), listener);
    series_[number] = series;
}

void MemberFiles::obey(const to_member::Write& request) {
    PartFiles& files = *series_.at(request.series)->files;
    const auto [frame, error] = held_.use(request.placement, HeldFrames::Use::write);
    if (error.empty()) {
        files.write(frame, request.vetoed);
    } else if (frame->message.size() > 0) {
        files.keep(Part::Aside::rejected, frame->message, fmt::format("frame {}: {}", frame->id, error));
    }
}

void MemberFiles::obey(const to_member::Keep& request) {
    series_.at(request.series)->files->keep(request.where, held_.message(request.ticket), request.reason);
}

void MemberFiles::obey(const to_member::KeepStray& request) {
    if (writer_ != nullptr) writer_->keep_stray(held_.message(request.ticket), request.reason);
}

void MemberFiles::obey(const to_member::Seal& request) {
    series_.at(request.series)->files->seal(request.file, request.rows, request.format);
}

void MemberFiles::obey(const to_member::Finish& request) {
    store_thread_.post([this, request, series = series_.at(request.series)] {
        series->files->finish(request.rows, request.format, nullptr);
        report_();
        send(network_, to_leader::Finished{request.series});
    });
}

void MemberFiles::obey(const to_member::ClosePart& request) {
    // Letting go of it may wait.
    store_thread_.post([series = std::move(series_.at(request.series))] {});
    series_.erase(request.series);
}

}  // namespace beambroker::ranks

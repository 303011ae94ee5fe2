#include "writer/writer.hpp"

#include <cerrno>

#include <unistd.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "writer/part.hpp"

namespace beambroker {
namespace {

constexpr uint64_t recovery_file_bytes = 10'000'000'000;
constexpr std::chrono::seconds stall_limit{5};

File create_recovery_file(const Path& directory) {
    make_directory(directory);
    std::string stamp = format_date(std::chrono::system_clock::now()).substr(0, 19);
    std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });
    for (int attempt = 1;; ++attempt) {
        const std::string suffix = attempt == 1 ? "" : fmt::format("_{}", attempt);
        if (auto file = File::try_create(directory / fmt::format("recovery_{}Z{}.cbor", stamp, suffix))) {
            return std::move(*file);
        }
    }
}

}  // namespace

Path make_data_directory(const WriterSettings& settings) {
    Path directory = std::filesystem::absolute(settings.directory).lexically_normal();
    if (!directory.has_filename()) directory = directory.parent_path();
    with_context("writer.directory", [&] {
        make_directory(directory);
        if (::access(directory.c_str(), W_OK | X_OK) == 0) return;
        const std::string reason = std::generic_category().message(errno);
        fail("cannot write in {}: {}", directory.string(), reason);
    });
    return directory;
}

Writer::Writer(const WriterSettings& settings, Problems& problems, OtherParts* other_parts)
    : directory_{make_data_directory(settings)},
      problems_{problems},
      other_parts_{other_parts},
      alarms_{directory_, settings, bytes_written_, problems},
      flush_thread_{"flush", from_seconds(settings.flush_interval_s), [this] { flush(); }} {
    for (int lane = 0; lane < settings.lanes; ++lane)
        lanes_.push_back(std::make_unique<TaskThread>(fmt::format("write-{}", lane), bounded_elsewhere));
}

Writer::~Writer() {
    lanes_.clear();
    flush();
}

void Writer::keep_stray(const RawMessage& message, const std::string& reason, bool alarm) {
    if (message.proxy) return other_parts_->keep_stray(*message.proxy, reason);
    lanes_.front()->post([this, message, reason, alarm] { write_stray(message, reason, alarm); }, message.size());
}

void Writer::keep_late(const SeriesPaths& paths, const RawMessage& message, const std::string& kind) {
    const auto append = [this, paths, message, kind] {
        try {
            const DiskWatch::Busy busy{watch_, "writing", paths.extra()};
            std::optional<File> file = File::try_create(paths.extra(), paths.access);
            AsideFile{file ? std::move(*file) : File::open_for_update(paths.extra())}.append(message, kind);
            flush_soon(paths.extra());
        } catch (const Error& error) {
            write_stray(message, fmt::format("the {} message of {}: {}", kind, paths.name, error.what()), true);
        }
    };
    lanes_.front()->post(append, message.size());
}

void Writer::write_stray(const RawMessage& message, const std::string& reason, bool alarm) {
    try {
        const DiskWatch::Busy busy{watch_, "writing a recovery file in", directory_};
        if (!recovery_file_ || recovery_file_->size() > recovery_file_bytes || !name_taken(recovery_file_->path())) {
            recovery_file_.emplace(create_recovery_file(directory_));
        }
        const Path& path = recovery_file_->path();
        recovery_file_->append(message, reason);
        flush_soon(path);
        if (alarm) problems_.warn("stray", fmt::format("{}; the message is kept in {}", reason, path.string()));
    } catch (const Error& error) {
        problems_.warn("stray lost", fmt::format("{}; the message is LOST: {}", reason, error.what()));
    }
}

void Writer::flush_regularly(const std::shared_ptr<FlushLedger>& ledger) {
    const std::lock_guard lock{flush_mutex_};
    std::erase_if(ledgers_, [](const auto& other) { return other.expired(); });
    ledgers_.push_back(ledger);
}

void Writer::flush_soon(const Path& path) {
    const std::lock_guard lock{flush_mutex_};
    unflushed_files_.insert({path, path.parent_path()});
}

void Writer::flush() {
    std::unique_lock lock{flush_mutex_};
    const std::vector<std::weak_ptr<FlushLedger>> ledgers = ledgers_;
    const std::set<Path> files = std::exchange(unflushed_files_, {});
    lock.unlock();
    for (const auto& weak : ledgers) {
        if (const auto ledger = weak.lock()) ledger->flush();
    }
    for (const Path& path : files) {
        try {
            const DiskWatch::Busy busy{watch_, "flushing", path};
            if (name_taken(path)) File::open_for_reading(path).sync();
        } catch (const Error& error) {
            problems_.warn("stray lost", fmt::format("messages that were kept may be LOST: {}", error.what()));
        }
    }
}

void Writer::check_for_stall() {
    if (const auto stall = watch_.stall(stall_limit)) {
        problems_.caution("disk stall", fmt::format("the storage is stalled: {}; frames wait in the buffer", *stall));
    } else {
        problems_.clear("disk stall");
    }
}

QueueFill Writer::lane_fill() const {
    QueueFill total;
    for (const auto& lane : lanes_) {
        const QueueFill fill = lane->fill();
        total.items += fill.items;
        total.bytes += fill.bytes;
    }
    return total;
}

}  // namespace beambroker

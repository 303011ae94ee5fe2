#include "broker/supervisor/frame_feed.hpp"

#include <fmt/core.h>

#include "core/simd.hpp"
#include "core/spinning.hpp"
#include "core/task_thread.hpp"

namespace beambroker {
namespace {

// Enough frames are out that no worker waits for the round trip, unless they are so large that this takes no time.
constexpr size_t frames_out_per_worker = 8;
constexpr size_t usual_bytes_out = 128'000'000;
constexpr size_t piece_bytes = 256 << 10;
constexpr size_t most_helpers = 3;
// A kill, or a lack of memory, is seldom the doing of a frame.
constexpr int other_ends_for_suspicion = 3;
constexpr int most_other_ends = 8;
// Waking a thread, and sending a request, each take about as long as copying a small frame.
constexpr size_t bytes_for_a_thread = 2'000'000;
constexpr size_t most_sent_together = 8;

}  // namespace

FrameFeed::FrameFeed(Options options, std::function<void(AnalysisLink&)> sync)
    : options_{options}, sync_{std::move(sync)} {
    spin_before_sleeping(mutex_);
}

FrameFeed::~FrameFeed() {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
    has_work_.notify_all();
}

void FrameFeed::enqueue(Entry entry) {
    bytes_by_rank_[entry.rank()] += entry.bytes;
    const bool overtakes = !entry.has_pixels() && !options_.strict_order;
    (overtakes                                      ? without_pixels_
     : entry.job.request.late && entry.has_pixels() ? late_
                                                    : live_)
        .push_back(std::move(entry));
}

bool FrameFeed::try_submit(AnalysisJob job) {
    Entry entry{.bytes = job.frame->footprint()};
    entry.job = std::move(job);
    std::unique_lock lock{mutex_};
    const size_t held = bytes_by_rank_[entry.rank()];
    if (held > 0 && entry.bytes > options_.capacity_bytes - std::min(held, options_.capacity_bytes)) return false;
    enqueue(std::move(entry));
    const bool wakes = needs_another_thread();
    lock.unlock();
    if (wakes) has_work_.notify_one();
    return true;
}

void FrameFeed::submit(AnalysisJob job) {
    const std::lock_guard lock{mutex_};
    enqueue({std::move(job)});
    has_work_.notify_one();
}

bool FrameFeed::has_room_for_late() const {
    const std::lock_guard lock{mutex_};
    return process_ && live_.empty() && frames_out_ + late_.size() <= workers_;
}

bool FrameFeed::has_suspects() const {
    const std::lock_guard lock{mutex_};
    return suspect_is_out_ || (!live_.empty() && live_.front().suspect);
}

QueueFill FrameFeed::fill() const {
    const std::lock_guard lock{mutex_};
    return {live_.size(), bytes_by_rank_.contains(0) ? bytes_by_rank_.at(0) : 0, options_.capacity_bytes};
}

std::deque<FrameFeed::Entry>* FrameFeed::next_queue() {
    if (!process_) return nullptr;
    if (!without_pixels_.empty()) return &without_pixels_;
    std::deque<Entry>& queue = live_.empty() ? late_ : live_;
    if (queue.empty()) return nullptr;
    if (!queue.front().has_pixels() || frames_out_ == 0) return &queue;
    // A suspect is analysed alone, so that the blame is clear if it happens again.
    if (queue.front().suspect || suspect_is_out_) return nullptr;
    const bool has_room =
        frames_out_ <= workers_ || (frames_out_ < frames_out_per_worker * workers_ && bytes_out_ < usual_bytes_out);
    return has_room ? &queue : nullptr;
}

bool FrameFeed::needs_another_thread() {
    const std::deque<Entry>* const queue = next_queue();
    return queue != nullptr && queue->size() * queue->front().bytes >= busy_threads_ * bytes_for_a_thread;
}

void FrameFeed::Copy::help() {
    for (size_t at = taken.fetch_add(piece_bytes); at < from.size(); at = taken.fetch_add(piece_bytes)) {
        const size_t bytes = std::min(piece_bytes, from.size() - at);
        copy_past_cache(to + at, from.data() + at, bytes);
        done += bytes;
    }
}

// One core takes longer over a large frame than the GPU does, so idle threads share the work. That costs more in
// all, and is not done while frames come so fast that several are being copied.
void FrameFeed::copy(ByteSpan from, uint8_t* to) {
    const size_t helpers = std::min(from.size() / (4 * piece_bytes), most_helpers);
    if (helpers == 0) return copy_past_cache(to, from.data(), from.size());
    const auto shared = std::make_shared<Copy>(from, to);
    std::unique_lock lock{mutex_};
    const bool is_alone = busy_threads_ == 1;
    if (is_alone) copy_ = shared;
    lock.unlock();
    for (size_t i = 0; is_alone && i < helpers; ++i) has_work_.notify_one();
    shared->help();
    while (shared->done < from.size()) std::this_thread::yield();
}

void FrameFeed::send_ready(AnalysisLink& process, std::unique_lock<std::mutex>& lock) {
    while (!sending_ && ready_.contains(sent_up_to_ + 1)) {
        uint64_t last = sent_up_to_;
        std::vector<link::ToAnalysis> requests;
        while (auto next = ready_.extract(last + 1)) {
            requests.emplace_back(std::move(next.mapped()));
            ++last;
        }
        sending_ = true;
        lock.unlock();
        process.attempt([&] { process.channel.send(requests); });
        requests.clear();
        lock.lock();
        sending_ = false;
        sent_up_to_ = last;
        all_sent_.notify_all();
    }
}

link::Pixels FrameFeed::hand_over(const EncodedImage& image, size_t slot) {
    const ByteSpan chunk = image.chunk.view;
    link::Pixels pixels{chunk.size(), slot};
    if (image.found_offsets) pixels.block_offsets = *image.found_offsets;
    if (!options_.copies) {
        pixels.address = reinterpret_cast<uintptr_t>(chunk.data());
        return pixels;
    }
    std::unique_lock lock{mutex_};
    std::shared_ptr<link::SharedMemory>& memory = slots_.at(slot);
    lock.unlock();
    // Sizes vary from frame to frame, and pinning takes long.
    constexpr size_t least_bytes = 1 << 20;
    if (const size_t room = memory ? memory->bytes().size() : 0;
        room < chunk.size() || room > std::max(8 * chunk.size(), usual_bytes_out / 8)) {
        memory = nullptr;
        memory = link::SharedMemory::make(std::max(chunk.size() + chunk.size() / 2, least_bytes));
    }
    if (memory) {
        pixels.memory = memory->id();
        copy(chunk, memory->bytes().data());
    } else {
        pixels.copy.assign(chunk.begin(), chunk.end());
    }
    return pixels;
}

void FrameFeed::feed() {
    for (std::unique_lock lock{mutex_};;) {
        std::deque<Entry>* queue = nullptr;
        has_work_.wait(lock, [&] {
            return stopping_ || (queue = next_queue()) != nullptr || (copy_ && copy_->taken < copy_->from.size());
        });
        if (stopping_) return;
        if (queue == nullptr) {
            const std::shared_ptr<Copy> shared = copy_;
            lock.unlock();
            shared->help();
            lock.lock();
            continue;
        }
        const uint64_t number = ++numbered_;
        Entry& entry = sent_.emplace(number, std::move(queue->front())).first->second;
        queue->pop_front();
        if (entry.has_pixels()) {
            if (free_slots_.empty()) free_slots_.push_back(slots_.size());
            slots_.resize(std::max(slots_.size(), free_slots_.back() + 1));
            entry.slot = free_slots_.back();
            free_slots_.pop_back();
            ++frames_out_;
            bytes_out_ += entry.chunk().size();
            suspect_is_out_ = entry.suspect;
        }
        link::Analyse request = entry.job.request;
        FramePtr frame = entry.job.frame;
        const std::optional<size_t> slot = entry.slot;
        const std::shared_ptr<AnalysisLink> process = process_;
        const bool is_small = entry.bytes < bytes_for_a_thread / 2;
        ++busy_threads_;
        const bool wakes = needs_another_thread();
        lock.unlock();
        if (wakes) has_work_.notify_one();

        process->attempt([&] {
            request.job = number;
            request.frame = *frame;
            request.frame.message = {};
            for (EncodedImage& image : request.frame.images) image.chunk = {};
            if (frame->message.proxy) request.proxy = *frame->message.proxy;
            if (slot) request.pixels = hand_over(frame->images.front(), *slot);
            sync_(*process);
        });
        frame = nullptr;
        lock.lock();
        ready_.emplace(number, std::move(request));
        const std::deque<Entry>* const next = next_queue();
        const bool more_follow = is_small && next != nullptr && next->front().bytes < bytes_for_a_thread / 2;
        if (!more_follow || ready_.size() >= most_sent_together) send_ready(*process, lock);
        --busy_threads_;
    }
}

std::optional<FrameFeed::Entry> FrameFeed::take_sent(uint64_t job) {
    std::unique_lock lock{mutex_};
    auto found = sent_.extract(job);
    if (!found) return std::nullopt;
    Entry& entry = found.mapped();
    bytes_by_rank_[entry.rank()] -= entry.bytes;
    if (const std::optional<size_t> slot = std::exchange(entry.slot, std::nullopt)) {
        free_slots_.push_back(*slot);
        --frames_out_;
        bytes_out_ -= entry.chunk().size();
        suspect_is_out_ = false;
        // While the workers have plenty, it pays to wait for room for several.
        const bool have_plenty = 2 * frames_out_ > frames_out_per_worker * workers_ && entry.bytes < bytes_for_a_thread;
        const bool wakes = !have_plenty && needs_another_thread();
        lock.unlock();
        if (wakes) has_work_.notify_one();
    }
    return std::move(entry);
}

void FrameFeed::hear(link::Result answer) {
    const std::optional<Entry> entry = take_sent(answer.job);
    if (!entry || !entry->job.client) return;
    if (entry->has_pixels() && answer.result.outcome == Outcome::analysed) ++frames_analysed_;
    entry->job.client->done(entry->job, std::move(answer));
}

void FrameFeed::hear(const link::Refused& answer) {
    if (const std::optional<Entry> entry = take_sent(answer.job); entry && entry->job.client)
        entry->job.client->returned(entry->job);
}

void FrameFeed::withdraw(const std::function<bool(const AnalysisJob&)>& matches, bool also_sent) {
    std::vector<AnalysisJob> jobs;
    {
        const std::lock_guard lock{mutex_};
        for (std::deque<Entry>* queue : {&without_pixels_, &live_, &late_}) {
            std::erase_if(*queue, [&](const Entry& entry) {
                if (!matches(entry.job)) return false;
                bytes_by_rank_[entry.rank()] -= entry.bytes;
                jobs.push_back(entry.job);
                return true;
            });
        }
        // Their frames stay until they are answered for.
        for (auto& [number, entry] : sent_) {
            if (!also_sent || !entry.job.client || !matches(entry.job)) continue;
            jobs.push_back(entry.job);
            entry.job.client = nullptr;
        }
        has_work_.notify_all();
    }
    for (const AnalysisJob& job : jobs) job.client->returned(job);
}

void FrameFeed::connect(const std::shared_ptr<AnalysisLink>& process, const link::State& state) {
    const std::lock_guard lock{mutex_};
    process_ = process;
    workers_ = state.workers;
    // Copying is much of what a GPU's frame costs the host, and little beside a CPU's analysis.
    const size_t copiers = !options_.copies ? 1 : state.on_gpu ? workers_ : 1 + workers_ / 8;
    while (threads_.size() < copiers)
        threads_.push_back(start_thread(fmt::format("feed-{}", threads_.size()), [this] { feed(); }));
    has_work_.notify_all();
}

std::optional<std::string> FrameFeed::blame(Entry& entry, const Death& death) const {
    const bool was_alone = entry.suspect && !death.while_finishing;
    if (death.cause == Death::Cause::fault) {
        entry.suspect = true;
        if (++entry.faults < 2 || !was_alone) return std::nullopt;
        return "the analysis process ended twice at this frame: " + death.reason;
    }
    if (entry.other_ends++ == 0) entry.analysed_before = frames_analysed_;
    entry.suspect = entry.suspect || entry.other_ends >= other_ends_for_suspicion;
    // If no frame fares better, there is no memory for any, and it may come back.
    if (entry.other_ends < most_other_ends || !was_alone || frames_analysed_ == entry.analysed_before)
        return std::nullopt;
    return "the analysis process kept ending at this frame: " + death.reason;
}

void FrameFeed::disconnect(const Death& death) {
    std::unique_lock lock{mutex_};
    process_ = nullptr;
    all_sent_.wait(lock, [&] { return sent_up_to_ == numbered_; });
    while (!sent_.empty()) {
        const uint64_t last = sent_.rbegin()->first;
        lock.unlock();
        Entry entry = take_sent(last).value();
        if (!entry.job.client) {
            // It has been withdrawn.
        } else if (!entry.has_pixels()) {
            entry.job.client->returned(entry.job);
        } else if (const std::optional<std::string> reason = blame(entry, death)) {
            entry.job.client->proved_fatal(entry.job, *reason);
        } else {
            const std::lock_guard again{mutex_};
            bytes_by_rank_[0] += entry.bytes;
            // Others must get their turn, to show whether they fare better.
            const bool gives_way = death.cause != Death::Cause::fault && entry.other_ends > other_ends_for_suspicion;
            live_.insert(gives_way ? live_.end() : live_.begin(), std::move(entry));
        }
        lock.lock();
    }
}

}  // namespace beambroker

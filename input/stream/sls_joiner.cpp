#include "input/stream/sls_joiner.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"

namespace beambroker::sls {

Joiner::Joiner(const Options& options, Intake& intake)
    : grace_{options.grace}, file_has_high_gain_{options.pedestal_has_high_gain}, intake_{intake} {
    for (size_t port = 0; port < options.ports; ++port)
        ports_.push_back({{options.pedestal, port, options.ports, options.follows_drift}});
}

void Joiner::take(size_t port, const RawMessage& message, Clock::time_point now) {
    try {
        PortMessage read = sls::read_message(message);
        const std::optional<PortMessage>& latest = ports_[port].latest;
        if (latest && read.frame_index > 0 && read.frame_index == latest->frame_index &&
            read.frame_number == latest->frame_number)
            fail("its part of frame number {} came twice", read.frame_number);
        // The end can be dropped like any other message.
        const bool begins_anew =
            latest && (read.first_number() != latest->first_number() || read.frame_number <= latest->frame_number);
        if (latest && (read.ends_run || begins_anew)) leave_run(port, read.ends_run, now);
        if (!read.ends_run) add(port, std::move(read), message, now);
    } catch (const Error& error) {
        RawMessage charged = message;
        if (!charged.parts.empty())
            charged.parts.front() = intake_.budget().charge(charged.parts.front(), message.size());
        intake_.add_stray(charged, fmt::format("port {}: {}", port, error.what()));
    }
    const std::lock_guard lock{mutex_};
    release();
}

void Joiner::leave_run(size_t port, bool has_end, Clock::time_point now) {
    Port& own = ports_[port];
    if (own.keeper.end_run()) {
        log::info("port {} has had a dark run{}", port,
                  own.keeper.pedestal() ? ", and has a new pedestal" : ", but its pedestal needs all three gains");
    }
    own.latest.reset();
    const RunPtr run = std::exchange(own.run, nullptr);
    const std::lock_guard lock{mutex_};
    own.pedestal = own.keeper.pedestal();
    run->ports[port].ended = true;
    run->has_end = run->has_end || has_end;
    run->first_left = run->first_left.value_or(now);
}

// A port that missed a run's first packets counts from a later number than the others.
Joiner::RunPtr Joiner::join_run(size_t port, const PortMessage& read, Clock::time_point now) {
    const auto is_open_to_it = [&](const RunPtr& run) { return !run->ports[port].joined && !run->ports[port].ended; };
    auto found = std::ranges::find_if(runs_, [&](const RunPtr& run) {
        return is_open_to_it(run) && run->first.first_number() == read.first_number();
    });
    if (found == runs_.end()) {
        const auto missed = std::ranges::find_if(closed_runs_, [&](const RunPtr& run) {
            return is_open_to_it(run) && run->first.file_index == read.file_index &&
                   run->first.first_number() <= read.first_number() && read.first_number() <= run->highest_number;
        });
        if (missed != closed_runs_.end()) {
            (*missed)->ports[port].joined = true;
            return *missed;
        }
        found = std::ranges::find_if(runs_, [&](const RunPtr& run) {
            const std::optional<uint64_t> count = run->length.frames();
            const bool is_beyond = run->first_left ? read.first_number() > run->highest_number
                                                   : count && read.first_number() >= run->first.first_number() + *count;
            return is_open_to_it(run) && !is_beyond;
        });
    }
    // A port sends in order, so it has nothing more for these.
    for (const RunPtr& run : closed_runs_) run->ports[port].ended = true;
    if (found == runs_.end())
        found = runs_.insert(found, std::make_shared<Run>(Run{read, std::vector<PortInRun>(ports_.size())}));
    for (auto earlier = runs_.begin(); earlier != found; ++earlier) {
        (*earlier)->ports[port].ended = true;
        (*earlier)->first_left = (*earlier)->first_left.value_or(now);
    }
    Run& run = **found;
    run.ports[port].joined = true;
    if (!run.key && read.first_number() < run.first.first_number() && read.rows == run.first.rows) {
        run.first = read;
        run.length = {};
    }
    return *found;
}

Joiner::Pending& Joiner::frame_for(Run& run, uint64_t number, Clock::time_point now) {
    if (const auto found = run.frames.find(number); found != run.frames.end()) return found->second;
    const size_t bytes = 2 * run.first.pixels() * ports_.size();
    const std::shared_ptr<uint8_t> memory{static_cast<uint8_t*>(operator new(bytes)),
                                          [](uint8_t* unused) { operator delete(unused); }};
    const SharedBytes words =
        intake_.budget().charge({{memory.get(), bytes}, memory}, bytes + Frame::bookkeeping_bytes);
    return run.frames.emplace(number, Pending{memory, words, PortParts(ports_.size()), now}).first->second;
}

void Joiner::add(size_t port, PortMessage read, const RawMessage& message, Clock::time_point now) {
    Port& own = ports_[port];
    if (!jungfrau::is_stack_of_modules(jungfrau::module_width, static_cast<uint32_t>(read.rows * ports_.size())))
        fail("it has half a module, so input.endpoints must name both ports of each");
    const bool is_usable = read.missing_packets == 0 || read.is_padded();
    own.keeper.take(read);
    const SharedBytes words = std::exchange(read.words, {});
    own.latest = read;

    std::unique_lock lock{mutex_};
    own.heard = now;
    own.pedestal = own.keeper.pedestal();
    if (!own.run) own.run = join_run(port, read, now);
    Run& run = *own.run;
    PortInRun& state = run.ports[port];
    state.silent = false;
    const bool is_late = run.closed || read.frame_number < std::max(run.next_number, run.first.first_number());
    if (is_late || read.rows != run.first.rows) state.last_number = read.frame_number;
    if (is_late) fail("its part of frame number {} came after that frame was handed on", read.frame_number);
    if (read.rows != run.first.rows) fail("it has {} rows, but the other ports have {}", read.rows, run.first.rows);
    run.highest_number = std::max(run.highest_number, read.frame_number);
    if (read.first_number() == run.first.first_number()) run.length.note(read);
    Pending& pending = frame_for(run, read.frame_number, now);
    ++pending.copying;
    lock.unlock();

    uint8_t* const place = pending.memory.get() + port * words.size();
    is_usable ? std::memcpy(place, words.view.data(), words.size()) : std::memset(place, 0xFF, words.size());
    lock.lock();
    --pending.copying;
    state.last_number = read.frame_number;
    pending.parts[port] = {read, own.pedestal, own.keeper.drift_ADU(), read.mode != own.keeper.mode()};
    if (is_usable) return;
    fail(
        "frame number {} lacks packets, and does not show which, so all {} bytes of this port are left out of it; turn "
        "rx_padding on",
        read.frame_number, message.size());
}

bool Joiner::has_passed(const PortInRun& port, uint64_t number) {
    return port.ended || port.silent || (port.last_number && *port.last_number >= number);
}

bool Joiner::all_have_passed(Run& run, uint64_t number, Clock::time_point since) {
    bool all = true;
    for (size_t port = 0; port < ports_.size(); ++port) {
        PortInRun& state = run.ports[port];
        if (has_passed(state, number)) continue;
        state.silent = ports_[port].found_quiet - std::max(since, ports_[port].heard) > grace_;
        all = all && state.silent;
    }
    return all;
}

bool Joiner::waits_for(size_t port) const {
    const std::lock_guard lock{mutex_};
    if (runs_.empty()) return false;
    const Run& run = *runs_.front();
    if (run.frames.empty()) return run.first_left && !has_passed(run.ports[port], UINT64_MAX);
    return !has_passed(run.ports[port], run.frames.begin()->first);
}

void Joiner::hand_on(Run& run, uint64_t number, Pending pending) {
    const size_t port_bytes = 2 * run.first.pixels();
    std::vector<PortPedestalPtr> pedestals;
    for (size_t port = 0; port < ports_.size(); ++port) {
        const std::optional<PortPart>& part = pending.parts[port];
        if (!part) std::memset(pending.memory.get() + port * port_bytes, 0xFF, port_bytes);
        const PortPedestalPtr& pedestal = part ? part->pedestal : ports_[port].pedestal;
        const Mode& mode = run.first.mode;
        const Mode of_file{file_has_high_gain_.value_or(mode.high_gain), mode.storage_cell};
        const bool fits =
            pedestal && pedestal->planes[0]->size() == run.first.pixels() && pedestal->mode.value_or(of_file) == mode;
        pedestals.push_back(fits ? pedestal : nullptr);
    }
    run.next_number = number + 1;
    if (!run.key) {
        SeriesHeader header = headers_.make(run.first, pedestals);
        run.key = header.key;
        intake_.take(std::move(header), {}, 0);
    }
    Frame frame = make_frame(*run.key, number - run.first.first_number(), pending.parts, pending.words);
    const RawMessage message = frame.message;
    intake_.take(std::move(frame), message, 0);
}

void Joiner::release() {
    for (; !runs_.empty(); runs_.pop_front()) {
        Run& run = *runs_.front();
        while (!run.frames.empty()) {
            const auto& [number, oldest] = *run.frames.begin();
            if (oldest.copying > 0 || !all_have_passed(run, number, oldest.since)) return;
            auto frame = run.frames.extract(run.frames.begin());
            hand_on(run, frame.key(), std::move(frame.mapped()));
        }
        if (!run.first_left || !all_have_passed(run, UINT64_MAX, *run.first_left)) return;
        constexpr size_t remembered_runs = 16;
        run.closed = true;
        closed_runs_.push_back(runs_.front());
        if (closed_runs_.size() > remembered_runs) closed_runs_.pop_front();
        const std::optional<uint64_t> count = run.length.frames();
        if (run.key && (run.has_end || count)) intake_.take(End{.key = *run.key, .count = count}, {}, 0);
    }
}

void Joiner::note_quiet(size_t port, Clock::time_point now) {
    const std::lock_guard lock{mutex_};
    ports_[port].found_quiet = now;
    release();
}

void Joiner::flush() {
    const std::lock_guard lock{mutex_};
    for (Port& port : ports_) port.found_quiet = Clock::time_point::max();
    release();
}

}  // namespace beambroker::sls

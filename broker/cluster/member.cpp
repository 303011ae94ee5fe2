#include "broker/cluster/member.hpp"

#include "core/error.hpp"

namespace beambroker::ranks {
namespace {

constexpr std::chrono::milliseconds report_interval{100};

std::unique_ptr<Writer> writer_for(WriterSettings settings, const to_member::Welcome& welcome, Problems& problems) {
    if (!welcome.token_file) return nullptr;
    settings.directory = Path{*welcome.token_file}.parent_path();
    if (!name_taken(*welcome.token_file)) {
        fail("it does not see rank 0's files in {}; the data directory must be shared, under the same path",
             settings.directory);
    }
    return std::make_unique<Writer>(settings, problems);
}

}  // namespace

std::unique_ptr<Member> Member::join(Network& network, const Settings& settings, const std::string& task,
                                     FrameSource* source) {
    send(network, Identity::own(task));
    const std::optional<ToMember> welcome = receive_from_leader(network);
    return welcome ? std::make_unique<Member>(network, settings, std::get<to_member::Welcome>(*welcome), source)
                   : nullptr;
}

Member::Member(Network& network, const Settings& settings, const to_member::Welcome& welcome, FrameSource* source)
    : network_{network},
      input_{settings.input},
      source_{source},
      capacity_{Capacity::of(settings, source != nullptr ? Mode::offline : Mode::live)},
      budget_{capacity_.buffer_bytes},
      writer_{writer_for(settings.writer, welcome, problems_)},
      analysis_{std::make_shared<const Settings>(settings),
                {.mode = source != nullptr ? Mode::offline : Mode::live,
                 .own_process = source == nullptr,
                 .probes_fft = welcome.probes_fft,
                 .share = welcome.share},
                problems_} {
    analysis_.add(workers_);
    if (source_ != nullptr) reader_.emplace("read", bounded_elsewhere);
    report();
    requests_ = start_thread("requests", [this] { attend(); });
}

Member::~Member() {
    // Rank 0 answers a rank that leaves early by ending the job, and so the thread that waits for its requests.
    if (!dismissed_) network_.leave();
    requests_.join();
    workers_->dismiss();
    std::unique_lock lock{report_mutex_};
    std::unique_ptr<Ingest> ingest = std::move(ingest_);
    lock.unlock();
    ingest.reset();
    rescue("the job ended before rank 0 had found it a place");
}

void Member::attend() {
    const auto dispatch = [&]<class Kind>(Kind& request) {
        if constexpr (requires { files_.obey(request); }) {
            files_.obey(request);
        } else if constexpr (!std::is_same_v<Kind, to_member::Welcome>) {
            obey(request);
        }
    };
    while (std::optional<ToMember> request = receive_from_leader(network_)) {
        try {
            std::visit(dispatch, *request);
        } catch (const std::exception& error) {
            send(network_, to_leader::Failed{error.what()});
        }
    }
    dismissed_ = true;
}

void Member::obey(const Pace& request) {
    read_input_ = request.read_input;
    if (request.skip_analysis) analysis_.skip_the_rest();
    const std::lock_guard lock{report_mutex_};
    // The detector deals frames to whoever connects, so that waits until every rank has started.
    if (!ingest_ && source_ == nullptr) ingest_ = std::make_unique<Ingest>(input_, *this, nullptr);
    if (ingest_) ingest_->want_to_leave(request.leave_input);
    if (ingest_ && request.stop_input) ingest_->request_stop();
}

void Member::obey(const to_member::Read& request) {
    reader_->post([this, id = request.id] {
        while (!dismissed_ && !budget_.wait_for_room(report_interval)) continue;
        if (!dismissed_) tell_of(charge_for(source_->read_or_flag(id), budget_), std::nullopt, 0);
    });
}

bool Member::wait_for_room(std::chrono::milliseconds limit) const {
    if (dismissed_) return true;
    if (read_input_) return budget_.wait_for_room(limit);
    std::this_thread::sleep_for(std::min(limit, std::chrono::milliseconds{10}));
    return false;
}

void Member::tell_of(Frame frame, std::optional<to_leader::Arrived::Camera> camera, size_t connection) {
    to_leader::Arrived report{
        .bytes = frame.message.size(), .frame = frame, .camera = camera, .connection = connection};
    if (std::exchange(marks_.at(connection), frame.negative_marks) != frame.negative_marks)
        report.new_marks = frame.negative_marks ? *frame.negative_marks : NegativeMarks{};
    report.ticket = held_.hold(std::move(frame), camera.has_value());
    send(network_, std::move(report));
}

void Member::take(Message read, const RawMessage& message, size_t connection) {
    if (auto* frame = std::get_if<Frame>(&read)) return tell_of(std::move(*frame), std::nullopt, connection);
    if (auto* camera = std::get_if<CameraFrame>(&read)) {
        return tell_of(std::move(camera->frame),
                       {{camera->message_number, camera->announced, camera->counts_from_zero}}, connection);
    }
    to_leader::Forwarded report{.connection = connection};
    for (const SharedBytes& part : message.parts) report.parts.emplace_back(part.view.begin(), part.view.end());
    send(network_, std::move(report));
}

void Member::add_stray(const RawMessage& message, const std::string& reason) {
    Frame nothing_else;
    nothing_else.message = message;
    send(network_, to_leader::Unreadable{held_.hold(std::move(nothing_else), false), message.size(), reason});
}

void Member::rescue(const std::string& reason) {
    if (!writer_) return;
    for (const RawMessage& message : held_.take_unsaved()) writer_->keep_stray(message, reason);
}

void Member::report() {
    const std::lock_guard lock{report_mutex_};
    State state = State::of(analysis_, problems_, budget_, writer_.get(), ingest_.get());
    if (!ingest_ && source_ == nullptr) {
        for (const std::string& endpoint : input_.endpoints) {
            state.links.insert(state.links.end(), static_cast<size_t>(input_.connections), {endpoint, false});
        }
    }
    state.wants_stop = wants_stop_;
    send(network_, std::move(state));
}

bool Member::tick() {
    if (writer_) writer_->check_for_stall();
    message_memory_.give_back_spare(budget_.fill().bytes);
    if (network_.silent_s(0) > longest_silence_s(wants_stop_)) {
        rescue("rank 0, which gives frames their place, was silent");
    }
    if (Clock::now() >= next_report_) {
        next_report_ = Clock::now() + report_interval;
        report();
    }
    return !dismissed_;
}

}  // namespace beambroker::ranks

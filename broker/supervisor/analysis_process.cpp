#include "broker/supervisor/analysis_process.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace beambroker {
namespace {

constexpr double longest_silence_s = 4;
/// A driver can take long to bring its cards up, above all the first time.
constexpr double longest_first_start_s = 120;
constexpr double longest_start_s = 20;
/// A process that has lived so long is no part of a run of failures.
constexpr double long_life_s = 30;
constexpr double first_pause_s = 0.05;
constexpr double longest_pause_s = 2;
constexpr int most_quick_restarts = 30;
constexpr int most_faults_with_gpu = 5;
constexpr size_t most_mementos = 1000;
constexpr size_t most_memento_bytes = 64'000'000;

}  // namespace

AnalysisProcess::AnalysisProcess(SettingsPtr settings, Options options, Problems& problems)
    : settings_{std::move(settings)},
      options_{std::move(options)},
      sources_{.read_map = options_.read_map, .declarations = settings_->declarations},
      problems_{problems},
      feed_{{Capacity::of(*settings_, options_.mode).analysis_bytes, options_.own_process, !is_live()},
            [this](AnalysisLink& process) { sync(process); }},
      supervisor_{start_thread("supervisor", [this] { supervise(); })} {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return first_failure_ || status_.state.workers > 0; });
    if (first_failure_) throw Error{*first_failure_};
}

AnalysisProcess::~AnalysisProcess() {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
    if (starting_) starting_->channel.shut();
    changed_.notify_all();
}

void AnalysisProcess::supervise() {
    int early_deaths = 0;
    int faults = 0;
    for (uint64_t epoch = 1;; ++epoch) {
        Death death = attend(epoch, status().gpu_given_up);
        death.while_finishing =
            std::ranges::any_of(clients(), [](const auto& each) { return each.second->is_finishing(); });
        std::unique_lock lock{mutex_};
        starting_ = process_ = nullptr;
        asked_.clear();
        if (status_.state.workers == 0) first_failure_ = death.reason;
        changed_.notify_all();
        const bool is_last = stopping_ || first_failure_;
        if (death.lived_s > long_life_s) early_deaths = faults = 0;
        faults += death.cause == Death::Cause::fault && !death.while_finishing ? 1 : 0;
        const bool gives_up_gpu = faults >= most_faults_with_gpu && !status_.state.gpus.empty();
        status_.gpu_given_up = status_.gpu_given_up || gives_up_gpu;
        status_.state.problems = {};
        status_.state.analysed_again = 0;
        earlier_fallbacks_ = status_.state.fallbacks;
        lock.unlock();
        feed_.disconnect(death);
        if (is_last) return;

        problems_.warn("analysis replaced",
                       fmt::format("the analysis process is replaced, since {}; recording goes on", death.reason));
        if (early_deaths > 0)
            problems_.raise("analysis down", "nothing is analysed while the analysis process keeps ending");
        if (gives_up_gpu)
            problems_.raise("gpu lost",
                            "the GPU is lost: the analysis failed again and again with it, and goes on with the CPU "
                            "until the program is restarted");
        for (const auto& [number, client] : clients()) client->lose(death);
        const double pause_s =
            early_deaths == 0 ? 0 : std::min(std::ldexp(first_pause_s, early_deaths), longest_pause_s);
        early_deaths = std::min(early_deaths + 1, most_quick_restarts);
        lock.lock();
        // One that is killed from outside is seldom a sign of how the next will fare.
        const bool hurries = death.cause == Death::Cause::outside && early_deaths < most_quick_restarts;
        const double wait_s = hurries ? std::min(pause_s, 4 * first_pause_s) : pause_s;
        if (changed_.wait_for(lock, from_seconds(wait_s), [&] { return stopping_.load(); })) return;
    }
}

Death AnalysisProcess::attend(uint64_t epoch, bool cpu_only) try {
    Child child{options_.own_process, sources_, epoch};
    const std::shared_ptr<AnalysisLink> process = child.link();
    {
        const std::lock_guard lock{mutex_};
        if (stopping_) return {};
        starting_ = process;
        status_.pid = child.pid();
        status_.restarts = epoch - 1;
    }
    // The settings' maps can be more than the socket takes from a process that does not read.
    requests_thread_.post([this, process, epoch, cpu_only] {
        process->channel.send(link::Start{
            process->sharer.share(settings_), options_.mode, options_.share,
            options_.probes_fft.value_or(Capacity::of(*settings_, options_.mode).probes_fft), options_.may_probe,
            cpu_only, options_.ranks, options_.other_workers, log::level_in_use(), epoch});
    });
    double limit_s = epoch == 1 ? longest_first_start_s : longest_start_s;
    std::optional<link::Ending> ending;
    while (auto message = process->channel.receive<link::FromAnalysis>(options_.own_process ? limit_s : INFINITY)) {
        if (std::holds_alternative<link::State>(*message)) limit_s = longest_silence_s;
        if (const auto* last = std::get_if<link::Ending>(&*message)) ending = *last;
        hear(process, std::move(*message));
    }
    Death death = child.end(process->channel.was_silent() ? 0 : 2);
    if (!ending) return death;
    return {ending->cause == link::Ending::Cause::no_memory ? Death::Cause::no_memory : Death::Cause::fault,
            ending->reason, death.lived_s};
} catch (const std::bad_alloc&) {
    return {Death::Cause::no_memory, "there was no memory for what it said"};
} catch (const std::exception& error) {
    return {Death::Cause::fault, error.what()};
}

void AnalysisProcess::hear(const std::shared_ptr<AnalysisLink>& process, link::FromAnalysis message) {
    if (auto* answer = std::get_if<link::FromWorkers>(&message)) {
        if (auto* result = std::get_if<link::Result>(answer)) feed_.hear(std::move(*result));
        if (const auto* refused = std::get_if<link::Refused>(answer)) feed_.hear(*refused);
        if (auto* sums = std::get_if<link::Gathered>(answer); sums != nullptr && !clients().empty())
            clients().begin()->second->hear(std::move(*sums));
    } else if (auto* news = std::get_if<link::Numbered<link::FromSeries>>(&message)) {
        std::unique_lock lock{mutex_};
        const auto client = clients_.contains(news->number) ? clients_.at(news->number).lock() : nullptr;
        lock.unlock();
        if (client) client->hear(std::move(news->message));
    } else if (auto* request = std::get_if<link::Numbered<link::ToWorkers>>(&message)) {
        options_.to_rank(request->number, std::move(request->message));
    } else if (auto* state = std::get_if<link::State>(&message)) {
        note(process, std::move(*state));
    } else if (auto* memento = std::get_if<link::Memento>(&message)) {
        remember(std::move(*memento));
    } else if (auto* answered = std::get_if<link::Answer>(&message)) {
        const std::lock_guard lock{mutex_};
        if (auto asked = asked_.extract(answered->number)) asked.mapped().set_value(std::move(*answered));
    }
}

void AnalysisProcess::note(const std::shared_ptr<AnalysisLink>& process, link::State state) {
    std::unique_lock lock{mutex_};
    for (size_t i = 0; i < earlier_fallbacks_.size(); ++i) state.fallbacks.at(i) += earlier_fallbacks_[i];
    const bool lost_its_gpu = state.gpus.empty() && !status_.state.gpus.empty() && !status_.gpu_given_up;
    status_.gpu_given_up = status_.gpu_given_up || lost_its_gpu;
    analysed_again_ += state.analysed_again - status_.state.analysed_again;
    status_.state = state;
    const bool is_new = std::exchange(process_, process) != process;
    changed_.notify_all();
    lock.unlock();
    unsynced_ = true;
    with_process(nullptr);
    if (!is_new) return;
    log::info("analysing on the {} ({}), workers: {}", state.on_gpu ? "GPU" : "CPU", state.device, state.workers);
    problems_.clear("analysis down");
    if (lost_its_gpu)
        problems_.raise(
            "gpu lost",
            fmt::format("the GPU is lost ({}); analysis goes on with the CPU until the program is restarted",
                        state.device));
    feed_.connect(process, state);
}

void AnalysisProcess::remember(link::Memento memento) {
    const std::lock_guard lock{mutex_};
    mementos_.emplace(memento.series, std::move(memento));
    size_t bytes = 0;
    for (const auto& entry : mementos_) bytes += entry.second.state.size();
    for (; mementos_.size() > most_mementos || (mementos_.size() > 1 && bytes > most_memento_bytes);
         mementos_.erase(mementos_.begin()))
        bytes -= mementos_.begin()->second.state.size();
}

AnalysisProcess::Clients AnalysisProcess::clients() const {
    Clients all;
    const std::lock_guard lock{mutex_};
    for (const auto& [number, weak] : clients_) {
        if (auto client = weak.lock()) all.emplace(number, std::move(client));
    }
    return all;
}

uint64_t AnalysisProcess::add(const std::shared_ptr<AnalysisClient>& client) {
    std::unique_lock lock{mutex_};
    std::erase_if(clients_, [](const auto& entry) { return entry.second.expired(); });
    const uint64_t number = ++numbered_;
    clients_.emplace(number, client);
    lock.unlock();
    if (skipping_) client->give_up();
    return number;
}

void AnalysisProcess::sync(AnalysisLink& process) {
    const std::lock_guard one_at_a_time{sync_mutex_};
    if (process.epoch < synced_epoch_) return;
    const bool is_new = std::exchange(synced_epoch_, process.epoch) != process.epoch;
    if (!unsynced_.exchange(false) && !is_new) return;
    std::multimap<uint64_t, link::Memento> mementos;
    if (is_new) {
        const std::lock_guard lock{mutex_};
        mementos = mementos_;
        synced_clients_.clear();
        pace_ = {};
    }
    // A series must find what there was when it began, and nothing later.
    const auto recall_below = [&](uint64_t number) {
        for (; !mementos.empty() && mementos.begin()->first < number; mementos.erase(mementos.begin()))
            process.channel.send(mementos.begin()->second);
    };
    const Clients all = clients();
    for (const auto& [number, client] : all) {
        recall_below(number);
        client->sync(process, number);
        synced_clients_.insert(number);
    }
    recall_below(UINT64_MAX);
    std::erase_if(synced_clients_, [&](uint64_t number) {
        if (!all.contains(number))
            process.channel.send(link::Numbered<link::ToSeries>{number, link::to_series::Release{}});
        return !all.contains(number);
    });
    process.sharer.forget_the_expired();
    if (const link::Pace pace{feed_.behind(), skipping_}; std::exchange(pace_, pace) != pace)
        process.channel.send(pace);
}

void AnalysisProcess::with_process(std::function<void(AnalysisLink&)> work) {
    requests_thread_.post([this, work = std::move(work)] {
        std::unique_lock lock{mutex_};
        const std::shared_ptr<AnalysisLink> process = process_;
        lock.unlock();
        if (!process) return;
        process->attempt([&] {
            sync(*process);
            if (work) work(*process);
        });
    });
}

void AnalysisProcess::wake() {
    if (!unsynced_.exchange(true)) with_process(nullptr);
}

void AnalysisProcess::tell(link::ToAnalysis message) {
    with_process([kept = std::move(message)](AnalysisLink& process) { process.channel.send(kept); });
}

std::optional<link::Answer> AnalysisProcess::ask(const std::function<link::Question(link::Sharer&)>& question,
                                                 double limit_s) {
    const auto deadline = Clock::now() + from_seconds(limit_s);
    // The question itself may be what ends a process, so no more than two get it.
    for (int attempt = 0; attempt < 2; ++attempt) {
        std::unique_lock lock{mutex_};
        if (!changed_.wait_until(lock, deadline, [&] { return process_ != nullptr; })) break;
        const uint64_t number = ++numbered_;
        std::future<link::Answer> answer = asked_[number].get_future();
        lock.unlock();
        with_process([this, question, number](AnalysisLink& process) {
            const std::lock_guard sharing{sync_mutex_};
            process.channel.send(link::Numbered<link::Question>{number, question(process.sharer)});
        });
        if (answer.wait_until(deadline) == std::future_status::timeout) break;
        try {
            link::Answer answered = answer.get();
            if (answered.error) throw Error{*answered.error};
            return answered;
        } catch (const std::future_error&) {
            continue;
        }
    }
    return std::nullopt;
}

link::Answer AnalysisProcess::require(const std::function<link::Question(link::Sharer&)>& question, double limit_s) {
    if (std::optional<link::Answer> answer = ask(question, limit_s)) return std::move(*answer);
    fail("the analysis process does not answer; try again");
}

void AnalysisProcess::catch_up() {
    for (bool progress = true; progress && !stopping_;) {
        progress = false;
        // The oldest series first, since later ones may build on it.
        for (const auto& [number, client] : clients()) {
            progress = client->catch_up();
            if (progress) break;
        }
    }
}

void AnalysisProcess::skip_the_rest() {
    if (skipping_) return;
    skipping_since_ = Clock::now();
    skipping_ = true;
    for (const auto& [number, client] : clients()) client->give_up();
    wake();
}

bool AnalysisProcess::is_running() const {
    const std::lock_guard lock{mutex_};
    return process_ != nullptr;
}

AnalysisStatus AnalysisProcess::status() const {
    const QueueFill queue = feed_.fill();
    const std::lock_guard lock{mutex_};
    AnalysisStatus now = status_;
    now.queue = queue;
    return now;
}

Problems::Summary AnalysisProcess::with_problems(const Problems& own) const {
    Problems::Summary all = own.summary();
    const std::lock_guard lock{mutex_};
    all.health = std::max(all.health, status_.state.problems.health);
    std::ranges::copy(status_.state.problems.lines, std::back_inserter(all.lines));
    return all;
}

}  // namespace beambroker

#include "broker/series/tomography_run.hpp"

#include <fmt/core.h>

#include "gpu/fft/selector.hpp"

namespace beambroker::tomography {
namespace {

/// Workers must not be kept from frames for the sake of previews.
constexpr double rest_per_second_of_work = 1;

const Settings& tomography_settings_of(const Plan& plan) {
    return plan.inputs.settings->analysis.imaging->tomography;
}

std::shared_ptr<Parcel> parcel_for(uint64_t id, const ScanPoint& point) {
    return std::make_shared<Parcel>(Parcel{id, point, {.as_they_are = point.role == FrameRole::dark}});
}

std::vector<SeriesResult> results_of(Reconstruction made) {
    if (made.slices.empty()) return {{"/entry/tomography/absent", "", {}, made.report.absent}};
    const auto number = [](double value) { return std::vector{value}; };
    const size_t size = made.report.size;
    const size_t further = made.slices.size() - 1;
    std::vector<SeriesResult> results;
    results.push_back({"/entry/tomography/slice", "1/pixel", {size, size}, std::move(made.slices.front().values)});
    results.push_back({"/entry/tomography/row", "", {}, number(made.report.rows.front())});
    results.push_back({"/entry/tomography/rotation_axis_px", "pixel", {}, number(made.report.axis.value().column_px)});
    results.push_back({"/entry/tomography/projections", "", {}, number(static_cast<double>(made.report.projections))});
    results.push_back({"/entry/tomography/covered_deg", "deg", {}, number(made.report.covered_deg)});
    if (further == 0) return results;
    std::vector<float> stack;
    stack.reserve(further * size * size);
    for (Slice& slice : std::span{made.slices}.subspan(1))
        std::ranges::copy(std::exchange(slice.values, {}), std::back_inserter(stack));
    results.push_back({"/entry/tomography/slices", "1/pixel", {further, size, size}, std::move(stack)});
    results.push_back({"/entry/tomography/rows",
                       "",
                       {further},
                       std::vector<double>(made.report.rows.begin() + 1, made.report.rows.end())});
    return results;
}

}  // namespace

Run::Run(Parts parts, const PlanPtr& plan)
    : parts_{std::move(parts)},
      plan_{plan},
      choice_{plan->tables.find<RowChoice>()},
      scan_{choice_->key().rows, choice_->key().width},
      report_{.absent = "there are no projections yet"},
      thread_{"tomography", bounded_elsewhere} {}

Run::~Run() {
    given_up_ = true;
    // Its device memory is freed on the thread that has selected its device.
    thread_.post([this] { gridder_.reset(); });
}

std::shared_ptr<Parcel> Run::expect(uint64_t id, const ScanPoint& point) {
    if (point.role == FrameRole::invalid) return nullptr;
    if (point.role != FrameRole::projection || point.angle_deg) return parcel_for(id, point);
    const std::lock_guard lock{mutex_};
    ++without_angle_;
    return nullptr;
}

void Run::add(Parcel& parcel, Outcome outcome, const Plan& plan) {
    if (outcome == Outcome::corrupt) return;
    const std::lock_guard lock{mutex_};
    changed_ = true;
    if (outcome != Outcome::analysed || !choice_ || plan.tables.find<RowChoice>() != choice_) {
        lacking_.emplace(parcel.id, parcel.point);
        return;
    }
    lacking_.erase(parcel.id);
    scan_.add(parcel.id, parcel.point, share(std::move(parcel.rows.pixels)));
    forgotten_ += scan_.shrink_to(tomography_settings_of(*plan_).memory_bytes);
}

void Run::use(const PlanPtr& plan) {
    const std::lock_guard lock{mutex_};
    plan_ = plan;
    changed_ = true;
    const std::shared_ptr<const RowChoice> choice = plan->tables.find<RowChoice>();
    if (choice == choice_) return;
    choice_ = choice;
    lacking_.merge(scan_.points());
    scan_ = {choice ? choice->key().rows : std::vector<uint32_t>{}, plan->inputs.width};
}

void Run::tick() {
    if (parts_.workers.skipping()) given_up_ = true;
    const std::lock_guard lock{mutex_};
    if (!parts_.show || !changed_ || finishing_ || Clock::now() < next_preview_ || parts_.workers.behind()) return;
    next_preview_ = Clock::time_point::max();
    thread_.post([this, ticket = work_.add()] { update(Purpose::preview); });
}

void Run::catch_up(Purpose purpose) {
    std::unique_lock lock{mutex_};
    if (!parts_.read_back || !choice_) return;
    const std::map<uint64_t, ScanPoint> lacking = lacking_;
    const PlanPtr plan = plan_;
    lock.unlock();

    // They are outside the buffer's account, and share the workers with frames that cannot wait.
    PendingWork analyses;
    try {
        for (const auto& [id, point] : lacking) {
            while (!analyses.wait_for(std::chrono::milliseconds{100}, 2 * parts_.workers.count() - 1)) continue;
            if (given_up_ || (purpose == Purpose::preview && parts_.workers.behind())) break;
            std::optional<Frame> frame = parts_.read_back(id);
            if (!frame) continue;
            const std::shared_ptr<Parcel> parcel = parcel_for(id, point);
            const auto done = [this, parcel, plan, ticket = analyses.add()](const FrameResult& result) {
                add(*parcel, result.outcome, *plan);
            };
            const FrameContext context{.fft = &parts_.fft, .rows = &parcel->rows};
            parts_.workers.submit({plan, std::make_shared<const Frame>(std::move(*frame)), context, done, &given_up_});
        }
    } catch (const std::exception& error) {
        const std::lock_guard again{mutex_};
        failure_ = error.what();
    }
    analyses.wait();
}

FallingBackGridder& Run::gridder() {
    if (gridder_) return *gridder_;
    const Compute& compute = parts_.workers.compute();
    FftBackend fft = compute.use_gpu ? parts_.fft.wait() : FftBackend::fftw;
    if (const std::optional<int> gpu = compute.seats.front().gpu) {
        gpu::with_fallback(
            parts_.fallbacks, gpu::Fallback::tomography, [&] { gpu::select_device(*gpu); },
            [&] { fft = FftBackend::fftw; });
    }
    gridder_ = std::make_unique<FallingBackGridder>(parts_.fallbacks, fft);
    return *gridder_;
}

Reconstruction Run::update(Purpose purpose) {
    catch_up(purpose);
    std::unique_lock lock{mutex_};
    const ScanRows scan = scan_;
    const PlanPtr plan = plan_;
    const bool is_on = choice_ != nullptr;
    changed_ = false;
    lock.unlock();

    const Settings& settings = tomography_settings_of(*plan);
    FallingBackGridder& engine = gridder();
    const auto began = Clock::now();
    Reconstruction made = is_on ? reconstruct(scan, settings, purpose, engine, [this] { return given_up_.load(); })
                                : Reconstruction{{.absent = "tomography was turned off, or its settings do not fit"}};
    made.report.seconds = seconds_since(began);
    made.report.on_gpu = engine.on_gpu();

    lock.lock();
    made.report.reconstructions = report_.reconstructions + (made.slices.empty() ? 0 : 1);
    report_ = made.report;
    doubts_ = made.warnings;
    next_preview_ = Clock::now() + from_seconds(std::max(settings.preview_interval_s - report_.seconds,
                                                         rest_per_second_of_work * report_.seconds));
    lock.unlock();
    if (parts_.show && !made.slices.empty()) parts_.show(preview_of(made, settings.preview_size_px), purpose);
    return made;
}

std::vector<SeriesResult> Run::finish(const std::atomic<bool>& input_stalled) {
    std::vector<SeriesResult> results;
    {
        const std::lock_guard lock{mutex_};
        finishing_ = true;
    }
    thread_.post([this, &results, ticket = work_.add()] {
        results = results_of(update(Purpose::result));
        gridder_.reset();
    });
    for (const auto began = Clock::now(); !work_.wait_for(std::chrono::milliseconds{50}); tick()) {
        if (input_stalled && seconds_since(began) > 0.5) given_up_ = true;
    }
    return results;
}

Report Run::report() const {
    const std::lock_guard lock{mutex_};
    Report now = report_;
    now.rows = scan_.rows();
    now.darks = scan_.count(FrameRole::dark);
    now.flats = scan_.count(FrameRole::flat);
    now.projections = scan_.count(FrameRole::projection);
    return now;
}

std::vector<std::string> Run::warnings() const {
    const std::lock_guard lock{mutex_};
    const Settings& settings = tomography_settings_of(*plan_);
    std::vector<std::string> warnings;
    if (without_angle_ > 0) {
        warnings.push_back(fmt::format(
            "{} projections have no angle; give prepare's key tomography, or --scan-plan, with range_deg or angles_deg",
            without_angle_));
    }
    if (forgotten_ > 0) {
        warnings.push_back(
            fmt::format("the {} oldest frames are not in the slices; raise analysis.tomography.memory_MB", forgotten_));
    }
    if (!finishing_) return warnings;
    std::ranges::copy(doubts_, std::back_inserter(warnings));
    if (!lacking_.empty()) {
        const std::string why = parts_.read_back ? "they could not be analysed again" : "frames are not saved";
        warnings.push_back(
            fmt::format("{} frames are not in the slices: {}", lacking_.size(), failure_.empty() ? why : failure_));
    }
    if (!report_.absent.empty()) {
        warnings.push_back("there are no slices: " + report_.absent);
        return warnings;
    }
    if (report_.covered_deg < 179) {
        warnings.push_back(
            fmt::format("the projections cover only {:.1f} of 180 degrees, so the slices have streaks and low values",
                        report_.covered_deg));
    }
    if (settings.input == Input::intensity && report_.darks == 0 && !settings.dark) {
        warnings.emplace_back("there are no darks, so the camera's offset is taken to be 0");
    }
    return warnings;
}

}  // namespace beambroker::tomography

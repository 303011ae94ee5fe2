#include "broker/publish/page_state.hpp"

namespace beambroker {

PageState::SeriesView* PageState::find(uint64_t ordinal) {
    const auto found = views_.find(ordinal);
    return found == views_.end() ? nullptr : &found->second;
}

PageState::SeriesView* PageState::show(uint64_t ordinal) {
    SeriesView* const view = find(ordinal);
    if (view == nullptr || view == shown_) return view;
    views_.erase(views_.begin(), views_.find(ordinal));
    shown_ = view;
    next_frame_ = {};  // even the shortest series is seen
    return view;
}

void PageState::start(const LiveSeriesPtr& series) {
    const std::lock_guard lock{mutex_};
    views_[series->ordinal].series = series;
}

void PageState::result(const LiveSeriesPtr& series, const FrameResult& result) {
    const std::lock_guard lock{mutex_};
    SeriesView* const view = show(series->ordinal);
    if (view == nullptr) return;
    view->trends.add(result);
    view->waterfall.add(result);
    view->trends_serial = ++serial_;
    if (view->waterfall.frames() > 0) view->waterfall_serial = serial_;
}

void PageState::offer(const LiveSeriesPtr& series, const Frame& frame, const ResultPtr& result) {
    const auto now = Clock::now();
    std::unique_lock lock{mutex_};
    // The last frame stays on the page, so it is always taken.
    const bool is_last = series->header->frame_count == frame.id + 1;
    if ((now < next_frame_ && !is_last) || find(series->ordinal) != shown_ || frame.images.empty()) return;
    next_frame_ = now + interval_;
    const uint64_t serial = ++serial_;
    lock.unlock();

    EncodedImage image = frame.images.front();
    image.chunk = SharedBytes::from(Bytes(image.chunk.view.begin(), image.chunk.view.end()));
    Part<Snapshot> snapshot{serial, std::make_shared<const Snapshot>(Snapshot{
                                        series, std::move(image), result,
                                        series->header->values == PixelValues::raw_words ? frame.user_data_json : ""})};
    lock.lock();
    SeriesView* const view = find(series->ordinal);
    if (view != nullptr && view->frame.serial < serial) std::swap(view->frame, snapshot);
    lock.unlock();
}

void PageState::part(uint64_t ordinal, const LivePartPtr& part) {
    const std::lock_guard lock{mutex_};
    if (SeriesView* const view = find(ordinal)) view->parts[{part->name, part->option}] = {++serial_, part};
}

PageState::Part<LivePart> PageState::Overview::part(const std::string& name, bool option) const {
    Part<LivePart> chosen;
    for (const bool each : {!option, option}) {
        const auto found = parts.find({name, each});
        if (found != parts.end()) chosen = {std::max(chosen.serial, found->second.serial), found->second.value};
    }
    return chosen;
}

void PageState::end(const LiveSeriesPtr& series, const SeriesReport& report) {
    const std::lock_guard lock{mutex_};
    if (SeriesView* const view = show(series->ordinal)) view->ended = true;
    for (const Range& range : report.missing) tally_.missing += range.last - range.first + 1;
    tally_.skipped += report.skipped;
}

PageState::Overview PageState::overview() const {
    const std::lock_guard lock{mutex_};
    return static_cast<const Overview&>(*shown_);
}

std::pair<PageState::Overview, std::vector<Column>> PageState::columns() const {
    const std::lock_guard lock{mutex_};
    return {*shown_, shown_->trends.columns()};
}

std::pair<PageState::Overview, live::Trends::Excerpt> PageState::trends(const std::vector<std::string>& names) const {
    const std::lock_guard lock{mutex_};
    return {*shown_, shown_->trends.of(names)};
}

std::pair<PageState::Overview, live::Waterfall> PageState::waterfall() const {
    const std::lock_guard lock{mutex_};
    return {*shown_, shown_->waterfall};
}

PageState::Tally PageState::tally() const {
    const std::lock_guard lock{mutex_};
    return tally_;
}

}  // namespace beambroker

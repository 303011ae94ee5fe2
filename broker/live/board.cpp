#include "broker/live/board.hpp"

namespace beambroker {

Board::Sheet* Board::find(uint64_t ordinal) {
    const auto found = sheets_.find(ordinal);
    return found == sheets_.end() ? nullptr : &found->second;
}

Board::Sheet* Board::find(const SeriesKey& series) {
    // Keys can recur. If two open series have this one, nothing is better than the other's data.
    Sheet* found = nullptr;
    for (auto& [ordinal, sheet] : sheets_) {
        if (sheet.ended || sheet.series->header->key != series) continue;
        if (found != nullptr) return nullptr;
        found = &sheet;
    }
    return found;
}

Board::Sheet* Board::show(uint64_t ordinal) {
    Sheet* const sheet = find(ordinal);
    if (sheet == nullptr || sheet == shown_) return sheet;
    sheets_.erase(sheets_.begin(), sheets_.find(ordinal));
    shown_ = sheet;
    next_frame_ = {};  // even the shortest series is seen
    return sheet;
}

void Board::start(const LiveSeriesPtr& series) {
    const std::lock_guard lock{mutex_};
    sheets_[series->ordinal].series = series;
}

void Board::result(const LiveSeriesPtr& series, const FrameResult& result) {
    const std::lock_guard lock{mutex_};
    Sheet* const sheet = show(series->ordinal);
    if (sheet == nullptr) return;
    sheet->trends.add(result);
    sheet->waterfall.add(result);
    sheet->trends_serial = ++serial_;
    if (sheet->waterfall.frames() > 0) sheet->waterfall_serial = serial_;
}

void Board::offer(const LiveSeriesPtr& series, const Frame& frame, const ResultPtr& result) {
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
    Part<Shot> shot{serial, std::make_shared<const Shot>(Shot{series, std::move(image), result})};
    lock.lock();
    Sheet* const sheet = find(series->ordinal);
    if (sheet != nullptr && sheet->frame.serial < serial) std::swap(sheet->frame, shot);
    lock.unlock();
}

void Board::grid(const SeriesKey& series, GridMap map) {
    auto value = std::make_shared<const GridMap>(std::move(map));
    const std::lock_guard lock{mutex_};
    if (Sheet* const sheet = find(series)) sheet->grid = {++serial_, std::move(value)};
}

void Board::curve(const SeriesKey& series, saxs::Reduced reduced) {
    const auto value = std::make_shared<const saxs::Reduced>(std::move(reduced));
    const std::lock_guard lock{mutex_};
    if (Sheet* const sheet = find(series)) {
        Part<saxs::Reduced>& part = value->whole_series ? sheet->average_curve : sheet->latest_curve;
        part = {++serial_, value};
    }
}

void Board::slice(uint64_t ordinal, tomography::Preview preview) {
    auto value = std::make_shared<const tomography::Preview>(std::move(preview));
    const std::lock_guard lock{mutex_};
    if (Sheet* const sheet = find(ordinal)) sheet->slice = {++serial_, std::move(value)};
}

void Board::end(const LiveSeriesPtr& series, const SeriesReport& report) {
    const std::lock_guard lock{mutex_};
    if (Sheet* const sheet = show(series->ordinal)) sheet->ended = true;
    for (const Range& range : report.missing) tally_.missing += range.last - range.first + 1;
    tally_.skipped += report.skipped;
}

Board::Overview Board::overview() const {
    const std::lock_guard lock{mutex_};
    return static_cast<const Overview&>(*shown_);
}

std::pair<Board::Overview, std::vector<Column>> Board::columns() const {
    const std::lock_guard lock{mutex_};
    return {*shown_, shown_->trends.columns()};
}

std::pair<Board::Overview, live::Trends::Excerpt> Board::trends(const std::vector<std::string>& names) const {
    const std::lock_guard lock{mutex_};
    return {*shown_, shown_->trends.of(names)};
}

std::pair<Board::Overview, live::Waterfall> Board::waterfall() const {
    const std::lock_guard lock{mutex_};
    return {*shown_, shown_->waterfall};
}

Board::Tally Board::tally() const {
    const std::lock_guard lock{mutex_};
    return tally_;
}

}  // namespace beambroker

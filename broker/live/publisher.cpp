#include "broker/live/publisher.hpp"

#include "broker/live/board.hpp"
#include "broker/live/preview_socket.hpp"
#include "broker/live/results_socket.hpp"

namespace beambroker {

Publisher::Publisher(const PublishSettings& settings, bool with_board) {
    if (with_board) board_ = std::make_shared<Board>(settings.preview_rate_Hz);
    if (settings.results) results_ = std::make_unique<ResultsSocket>(*settings.results);
    if (settings.preview) preview_ = std::make_unique<PreviewSocket>(*settings.preview, settings.preview_rate_Hz);
}

Publisher::~Publisher() = default;

void Publisher::start(const LiveSeriesPtr& series) {
    if (board_) board_->start(series);
    if (results_) results_->start(series);
    if (preview_) preview_->start(series);
}

void Publisher::change(const LiveSeriesPtr& series) {
    if (results_) results_->change(series);
}

void Publisher::result(const LiveSeriesPtr& series, const ResultPtr& result) {
    if (results_) results_->result(series, result);
    if (board_) board_->result(series, *result);
}

void Publisher::statistics(const LiveSeriesPtr& series, StatisticsReport report) {
    if (results_) results_->statistics(series, std::move(report));
}

void Publisher::grid(const SeriesKey& series, GridMap map) {
    if (board_) board_->grid(series, map);
    if (results_) results_->grid(series, std::move(map));
}

void Publisher::curve(const SeriesKey& series, saxs::Reduced reduced) {
    if (board_) board_->curve(series, reduced);
    if (results_) results_->curve(series, std::move(reduced));
}

void Publisher::offer_preview(const LiveSeriesPtr& series, const FramePtr& frame, const ResultPtr& result) {
    if (board_) board_->offer(series, *frame, result);
    if (preview_) preview_->offer(series, frame, result);
}

void Publisher::slice(uint64_t ordinal, tomography::Preview preview, bool is_last) {
    if (board_) board_->slice(ordinal, preview);
    if (preview_) preview_->slice(ordinal, std::move(preview), is_last);
}

void Publisher::end(const LiveSeriesPtr& series, const SeriesReport& report) {
    if (board_) board_->end(series, report);
    if (results_) results_->end(report);
    if (preview_) preview_->end(series, report);
}

std::optional<std::string> Publisher::results_endpoint() const {
    return results_ ? std::optional{results_->endpoint()} : std::nullopt;
}

std::optional<std::string> Publisher::preview_endpoint() const {
    return preview_ ? std::optional{preview_->endpoint()} : std::nullopt;
}

}  // namespace beambroker

#include "broker/publish/results_socket.hpp"

#include "broker/publish/messages.hpp"

namespace beambroker {
namespace {

constexpr size_t queue_bytes = 64'000'000;
constexpr size_t bundle_bytes = 200'000;
constexpr int queued_results = 1000;

}  // namespace

ResultsSocket::ResultsSocket(const std::string& endpoint)
    : subscribers_{endpoint, "publish.results", queued_results, std::chrono::seconds{1}},
      thread_{"publish-results", queue_bytes} {}

void ResultsSocket::start(const LiveSeriesPtr& series) {
    thread_.post([this, series] {
        send_bundle();
        send(live::start_message(*series, v2::Arrays::none));
    });
}

void ResultsSocket::change(const LiveSeriesPtr& series) {
    thread_.post([this, series] {
        send_bundle();
        send(live::settings_message(*series));
    });
}

void ResultsSocket::result(const LiveSeriesPtr& series, const ResultPtr& result) {
    // A frame without values is reported from the ingest thread, which must not wait, so it is counted as no size.
    thread_.post([this, series, result] { bundle(series, *result); }, result->values.empty() ? 0 : result->footprint());
}

void ResultsSocket::part(const LiveSeriesPtr& series, const LivePartPtr& part) {
    const auto publish = [this, series, part] {
        if (part->route == LivePart::Route::with_results) {
            riders_[part->name] = {series->ordinal, part};
            return;
        }
        send_bundle();
        if (!subscribers_.any()) return;
        cbor::Writer out;
        live::write_part(out, series->header->key, *part);
        send(out.take());
    };
    thread_.post(publish, part->bytes);
}

void ResultsSocket::end(const SeriesReport& report) {
    thread_.post([this, report] {
        send_bundle();
        send(live::end_message(report));
    });
}

void ResultsSocket::bundle(const LiveSeriesPtr& series, const FrameResult& result) {
    if (series != bundled_series_) send_bundle();
    if (bundled_frames_ == 0 && !subscribers_.any()) return;
    bundled_series_ = series;
    cbor::Map map{bundled_};
    live::add_result(map.add("image_id", result.frame_id), result);
    ++bundled_frames_;
    if (bundled_.size() >= bundle_bytes || thread_.fill().items == 0) send_bundle();
}

void ResultsSocket::send_bundle() {
    if (bundled_frames_ == 0) return;
    cbor::Writer out;
    const LiveSeriesPtr series = std::exchange(bundled_series_, nullptr);
    cbor::Map map = v2::write_head(out, "metadata", series->header->key);
    map.key("images").array(std::exchange(bundled_frames_, 0)).encoded(bundled_.view());
    for (auto& [name, rider] : riders_) {
        if (rider.second && rider.first == series->ordinal) live::add_part(map, *std::exchange(rider.second, nullptr));
    }
    bundled_.clear();
    send(out.take());
}

void ResultsSocket::send(Bytes message) {
    if (subscribers_.any()) subscribers_.send(std::move(message));
}

}  // namespace beambroker

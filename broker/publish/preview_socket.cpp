#include "broker/publish/preview_socket.hpp"

#include "broker/publish/messages.hpp"
#include "core/photons.hpp"

namespace beambroker {
namespace {

/// A slow viewer gets recent frames rather than a backlog, and one that never reads holds little memory.
constexpr int queued_previews = 8;
constexpr std::chrono::seconds start_interval{2};
constexpr size_t one_frame_at_a_time = 1;

}  // namespace

PreviewSocket::PreviewSocket(const std::string& endpoint, double rate_Hz)
    : subscribers_{endpoint, "publish.preview", queued_previews, std::chrono::milliseconds{200}},
      interval_{from_seconds(1 / rate_Hz)},
      thread_{"publish-preview", one_frame_at_a_time} {}

void PreviewSocket::start(const LiveSeriesPtr& series) {
    next_image_ = Clock::time_point{};  // even the shortest series is seen
    thread_.post([this, series] {
        if (has_subscribers() && !announced_) announce(series);
    });
}

void PreviewSocket::offer(const LiveSeriesPtr& series, const FramePtr& frame, const ResultPtr& result) {
    const auto now = Clock::now();
    auto due = next_image_.load();
    if (now < due || !next_image_.compare_exchange_strong(due, now + interval_)) return;
    const auto task = [this, image = Shown{series, frame, result}] {
        // A carrier holds a frame of the buffer, so there is one only where parts are expected, or have come.
        if (image.series->header->nxtomo || image.series->ordinal == with_parts_) carrier_ = image;
        show(image, nullptr);
    };
    thread_.try_post(task, frame->footprint());
}

void PreviewSocket::part(uint64_t ordinal, const LivePartPtr& part) {
    const auto task = [this, ordinal, part] {
        with_parts_ = ordinal;
        if (part->route == LivePart::Route::with_preview_end) {
            last_parts_[ordinal].push_back(part);
        } else if (carrier_ && carrier_->series->ordinal == ordinal) {
            show(*carrier_, part.get());
        }
    };
    thread_.post(task, part->bytes);
}

void PreviewSocket::show(const Shown& image, const LivePart* part) {
    if (!has_subscribers() || !announce(image.series)) return;
    cbor::Writer out;
    const SeriesHeader& header = *image.series->header;
    Frame frame = *image.frame;
    if (header.values == PixelValues::raw_words)
        frame.images = {in_photons(frame.images.front(), frame.user_data_json, header.calibration)};
    cbor::Map map = v2::write_frame(out, header, frame);
    live::add_result(map, *image.result);
    if (part != nullptr) live::add_part(map, *part);
    subscribers_.send(out.take());
}

void PreviewSocket::end(const LiveSeriesPtr& series, const SeriesReport& report) {
    thread_.post([this, series, report] {
        const std::vector<LivePartPtr> parts = std::move(last_parts_[series->ordinal]);
        last_parts_.erase(series->ordinal);
        if (carrier_ && carrier_->series->ordinal == series->ordinal) carrier_.reset();
        const auto announced = [&] { return announced_ && announced_->ordinal == series->ordinal; };
        if (has_subscribers() && (announced() || announce(series))) {
            subscribers_.send(live::end_message(report, parts));
        }
        if (announced()) announced_ = nullptr;
    });
}

bool PreviewSocket::has_subscribers() {
    return subscribers_.any([this] { next_start_ = {}; });
}

bool PreviewSocket::announce(const LiveSeriesPtr& series) {
    if (series != announced_) {
        const bool goes_on = announced_ && series->ordinal == last_ordinal_;
        if (goes_on ? series->layout->settings_version < announced_->layout->settings_version
                    : series->ordinal <= last_ordinal_) {
            return false;
        }
        if (announced_ && !goes_on) {
            cbor::Writer out;
            v2::write_end(out, announced_->header->key);  // without its verdict, which is not known yet
            subscribers_.send(out.take());
        }
        announced_ = series;
        last_ordinal_ = series->ordinal;
        start_message_ = live::start_message(*series, v2::Arrays::mask);
    } else if (Clock::now() < next_start_) {
        return true;
    }
    next_start_ = Clock::now() + start_interval;
    subscribers_.send(start_message_);
    return true;
}

}  // namespace beambroker

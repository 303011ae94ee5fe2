#include "input/stream/sls_series.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/text.hpp"
#include "input/stream/message.hpp"

namespace beambroker::sls {
namespace {

constexpr double tick_s = 1e-7;

SharedArray<float> joined_pedestal(const std::vector<PortPedestalPtr>& pedestals, size_t port_pixels) {
    std::vector<float> all;
    all.reserve(jungfrau::gains * pedestals.size() * port_pixels);
    for (size_t gain = 0; gain < jungfrau::gains; ++gain) {
        for (const PortPedestalPtr& pedestal : pedestals) {
            if (pedestal) all.insert(all.end(), pedestal->planes.at(gain)->begin(), pedestal->planes.at(gain)->end());
            if (!pedestal) all.resize(all.size() + port_pixels, NAN);
        }
    }
    return share(std::move(all));
}

}  // namespace

SeriesHeader HeaderMaker::make(const PortMessage& first, const std::vector<PortPedestalPtr>& pedestals) {
    const Date now = std::chrono::system_clock::now();
    SeriesHeader header{.key = {++series_, fmt::format("{}-{}", now.time_since_epoch().count(), first.first_number())},
                        .start_date = now,
                        .width = jungfrau::module_width,
                        .height = static_cast<uint32_t>(first.rows * pedestals.size()),
                        .pixel_type = PixelType::uint16,
                        .channels = {{only_channel}},
                        .clock_has_offset = true,
                        .detector_description = "JUNGFRAU",
                        .values = PixelValues::raw_words,
                        .calibration = {.high_gain = first.mode.high_gain}};
    if (first.exposure > 0) header.count_time_s = tick_s * static_cast<double>(first.exposure);
    std::vector<std::string> without;
    for (size_t port = 0; port < pedestals.size(); ++port) {
        if (!pedestals[port]) without.push_back(std::to_string(port));
    }
    if (without.size() == pedestals.size()) return header;
    if (!without.empty())
        header.warnings.push_back(
            fmt::format("port {} has no pedestal, so its pixels are masked; take a dark run", join(without, ", ")));
    if (std::exchange(parts_, pedestals) != pedestals) joined_ = joined_pedestal(pedestals, first.pixels());
    header.calibration.pedestal_ADU = joined_;
    return header;
}

Frame make_frame(const SeriesKey& key, uint64_t id, const PortParts& parts, const SharedBytes& words) {
    const PortMessage& first =
        (*std::ranges::find_if(parts, [](const auto& part) { return part.has_value(); }))->message;
    nlohmann::json fields{
        {"frame_number", first.frame_number}, {"bunch_id", first.bunch_id}, {"event_code", first.event_code}};
    if (!first.added_json.empty()) fields["added"] = nlohmann::json::parse(first.added_json);
    std::vector<double> drifts_ADU(parts.size());
    std::vector<std::string> losses;
    for (size_t port = 0; port < parts.size(); ++port) {
        const std::optional<PortPart>& part = parts[port];
        if (!part) {
            fields["missing_ports"].push_back(port);
            losses.push_back(fmt::format("nothing came from port {}", port));
            continue;
        }
        drifts_ADU[port] = std::round(100.0 * part->drift_ADU) / 100;
        if (part->message.forced_gain != 0) fields["forced_gain"] = part->message.forced_gain;
        if (part->other_mode) fields["other_storage_cell"] = part->message.mode.storage_cell;
        if (const uint32_t packets = part->message.missing_packets; packets > 0) {
            fields["missing_packets"] = fields.value("missing_packets", 0U) + packets;
            losses.push_back(fmt::format("port {} lacks {} packet{}", port, packets, packets == 1 ? "" : "s"));
        }
    }
    if (std::ranges::count(drifts_ADU, 0.0) < std::ssize(drifts_ADU)) fields["pedestal_drift_ADU"] = drifts_ADU;

    const auto height = static_cast<uint32_t>(first.rows * parts.size());
    Frame frame{.series = key,
                .id = id,
                .images = {{only_channel, jungfrau::module_width, height, PixelType::uint16, Encoding::raw, words}},
                .start_time_s = tick_s * static_cast<double>(first.timestamp),
                .user_data_json = fields.dump(),
                .partial = !losses.empty()};
    if (frame.partial) frame.remark = "it is partial: " + printable(join(losses, ", "), 200);
    if (fields.contains("other_storage_cell") && !frame.partial)
        frame.remark = "its storage cell or gain mode is not its series', so it has no pedestal and is not converted";
    // If it must be kept aside, then in a camera's form, of which `recover` makes a series.
    frame.message.parts = {
        json_part(
            {{"htype", "array-1.0"}, {"type", "uint16"}, {"shape", {height, jungfrau::module_width}}, {"frame", id}}),
        words};
    return frame;
}

void RunLength::note(const PortMessage& message) {
    constexpr double precision = 2e-5;  // of the six digits that it is sent with
    const double frames = 100 * (static_cast<double>(message.frame_index) + 1) / message.progress_percent;
    const bool is_credible =
        message.progress_percent > 0 && message.progress_percent <= 100 && frames <= max_frames_per_series;
    agree_ = agree_ && is_credible && (latest_ == 0 || std::abs(frames - latest_) <= precision * frames + 0.1);
    latest_ = frames;
}

std::optional<uint64_t> RunLength::frames() const {
    return agree_ && latest_ > 0 ? std::optional{static_cast<uint64_t>(std::llround(latest_))} : std::nullopt;
}

}  // namespace beambroker::sls

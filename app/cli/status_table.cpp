#include "app/cli/status_table.hpp"

#include <fmt/core.h>

#include "app/cli/terminal.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

std::string plain(const Json& value) {
    return value.is_string() ? value.get<std::string>() : dump(value);
}

class Table {
public:
    void row(std::string_view label, const std::string& text) {
        text_ += fmt::format("{:<13}{}\n", label, printable(text, 1000));
    }
    const std::string& text() const { return text_; }

private:
    std::string text_;
};

std::string counts_of(const Json& series) {
    std::string text = fmt::format("{}{} received, {} written, {} analysed", plain(series.at("received")),
                                   series.at("expected").is_null() ? "" : " of " + plain(series.at("expected")),
                                   plain(series.at("written")), plain(series.at("analysed")));
    if (series.at("flushed") != series.at("written")) text += fmt::format(", {} flushed", plain(series.at("flushed")));
    if (series.at("skipped") > 0) text += fmt::format(", {} not analysed", plain(series.at("skipped")));
    return text;
}

void add_details(Table& table, const Json& series, const Techniques& techniques) {
    std::vector<Range> missing;
    for (const Json& range : series.at("missing"))
        missing.push_back({range.at(0).get<uint64_t>(), range.at(1).get<uint64_t>()});
    if (!missing.empty()) table.row("", "missing " + format_ranges(missing));
    for (const std::string& line : results_in_words(series, techniques, false)) table.row("", line);
    if (!series.at("error").is_null()) table.row("", "error: " + plain(series.at("error")));
    constexpr size_t most_shown = 4;
    const Json& warnings = series.at("warnings");
    for (size_t i = 0; i < std::min(warnings.size(), most_shown); ++i) table.row("", "warning: " + plain(warnings[i]));
    if (warnings.size() > most_shown)
        table.row("", fmt::format("and {} more warnings (see --json)", warnings.size() - most_shown));
    if (!series.at("master_file").is_null()) table.row("", plain(series.at("master_file")));
}

void add_latest(Table& table, const Json& latest) {
    const auto figures = [&](std::initializer_list<std::array<const char*, 3>> wanted) {
        std::vector<std::string> parts;
        for (const auto& [before, key, after] : wanted) {
            const Json value = latest.value(key, Json{});
            if (!value.is_number()) continue;
            const std::string number =
                value.is_number_float() ? fmt::format("{:.3g}", value.get<double>()) : plain(value);
            parts.push_back(before + number + after);
        }
        return join(parts, ", ");
    };
    const std::string counts = figures(
        {{"", "spot_count", " spots"}, {"brightest pixel ", "max_value", ""}, {"", "saturated_pixels", " saturated"}});
    const std::string rating = figures(
        {{"resolution ", "resolution_A", " A"}, {"background ", "background", ""}, {"ice score ", "ice_score", ""}});
    table.row("latest frame", plain(latest.at("image_id")) + (counts.empty() ? "" : ": ") + counts);
    if (!rating.empty()) table.row("", rating);

    std::vector<std::string> sums;
    constexpr std::string_view prefix = "roi_";
    constexpr std::string_view suffix = "_sum";
    for (const auto& [key, value] : latest.items()) {
        if (!key.starts_with(prefix) || !key.ends_with(suffix)) continue;
        sums.push_back(key.substr(prefix.size(), key.size() - prefix.size() - suffix.size()) + ' ' + plain(value));
    }
    if (!sums.empty()) table.row("ROI sums", join(sums, ", "));
}

void add_outputs(Table& table, const Json& status) {
    if (const Json& storage = status.at("storage"); !storage.is_null()) {
        const Json& free_bytes = storage.at("free_bytes");
        table.row("storage",
                  plain(storage.at("directory")) +
                      (free_bytes.is_null() ? "" : fmt::format(", {} free", format_bytes(free_bytes.get<double>()))));
    }
    if (const Json& relay = status.at("relay"); !relay.is_null()) {
        table.row("relay", fmt::format("{}: {} messages sent, {} left out", plain(relay.at("endpoint")),
                                       plain(relay.at("sent")), plain(relay.at("left_out"))));
    }
}

void add_ranks(Table& table, const Json& ranks) {
    for (const Json& rank : ranks) {
        const Json& buffer = rank.at("buffer");
        std::vector<std::string> gpus;
        for (const Json& gpu : rank.at("gpus")) gpus.push_back(plain(gpu));
        table.row("rank " + plain(rank.at("rank")),
                  fmt::format("{}, {}, {}{}, workers: {}; {}{} received, {} written, {} analysed; buffer {:.0f}%",
                              plain(rank.at("host")), plain(rank.at("health")), plain(rank.at("device")),
                              gpus.empty() ? "" : ' ' + join(gpus, "+"), plain(rank.at("workers")),
                              rank.at("connected") == true ? "" : "NOT CONNECTED, ", plain(rank.at("received")),
                              plain(rank.at("written")), plain(rank.at("analysed")),
                              100 * buffer.at("bytes").get<double>() / buffer.at("capacity_bytes").get<double>()));
    }
}

void add_series(Table& table, const Json& status, const Techniques& techniques) {
    if (const Json& prepared = status.at("prepared"); !prepared.is_null()) {
        table.row("prepared", plain(prepared.at(prepared.at("name").is_null() ? "run_id" : "name")));
    }
    if (const Json& series = status.at("series"); !series.is_null()) {
        const Json& expected = series.at("expected");
        const double share = expected.is_null() ? 0 : series.at("received").get<double>() / expected.get<double>();
        table.row("series", fmt::format("{} {} {}", plain(series.at("series_id")), bar(share, 16), counts_of(series)));
        add_details(table, series, techniques);
    }
    if (const Json& last = status.at("last_series"); !last.is_null()) {
        table.row("last series",
                  fmt::format("{} {}: {}", plain(last.at("series_id")), plain(last.at("verdict")), counts_of(last)));
        add_details(table, last, techniques);
    }
    if (const Json& latest = status.at("latest_frame"); !latest.is_null()) add_latest(table, latest);
}

void add_flow(Table& table, const Json& status) {
    const auto rate = [&](const char* key) { return status.at("rates").at(key).get<double>(); };
    table.row("rates",
              fmt::format("in {:.1f} Hz ({:.1f} MB/s), written {:.1f} Hz, analysed {:.1f} Hz", rate("received_Hz"),
                          rate("received_MB_per_s"), rate("written_Hz"), rate("analysed_Hz")));
    std::string_view label = "queues";
    for (const auto& [name, fill] : status.at("queues").items()) {
        const auto bytes = fill.at("bytes").get<double>();
        const auto capacity = fill.at("capacity_bytes").get<double>();
        if (capacity == 0) continue;
        table.row(std::exchange(label, ""), fmt::format("{:<9}{} {} of {}", name, bar(bytes / capacity, 16),
                                                        format_bytes(bytes), format_bytes(capacity)));
    }
    std::vector<std::string> times;
    for (const auto& [stage, time] : status.at("stage_time_ms").items()) {
        times.push_back(fmt::format("{} {:.3g} ms", stage, time.get<double>()));
    }
    if (!times.empty()) table.row("stage time", join(times, ", "));
    std::vector<std::string> fallbacks;
    for (const auto& [name, count] : status.at("fallbacks").items()) fallbacks.push_back(name + ' ' + plain(count));
    table.row("fallbacks", join(fallbacks, ", "));
}

}  // namespace

std::vector<std::string> results_in_words(const Json& series, const Techniques& techniques, bool at_length) {
    std::vector<std::string> lines;
    std::vector<std::string> flagged;
    for (const auto& [flag, frames] : series.at("flagged").items()) {
        if (frames > 0) flagged.push_back(flag + ' ' + dump(frames));
    }
    if (!flagged.empty()) lines.push_back("frames flagged: " + join(flagged, ", "));
    if (const Json& veto = series.at("veto"); !veto.is_null()) {
        lines.push_back(fmt::format("veto: {} dropped, {} only marked; {} kept as blanks, {} as not judged",
                                    dump(veto.at("dropped")), dump(veto.at("marked")), dump(veto.at("blanks_kept")),
                                    dump(veto.at("unjudged"))));
    }
    for (const TechniquePtr& technique : techniques.all()) technique->put_into_words(series, at_length, lines);
    const Json values = series.value("values", Json::object());
    for (const auto& [name, entry] : values.items()) {
        if (series.contains(name.substr(0, name.find('/')))) continue;  // its technique has put it into words
        lines.emplace_back(
            trim(fmt::format("{}: {:.10g} {}", name, real_in(entry.at("value")), entry.value("unit", ""))));
    }
    return lines;
}

std::string status_table(const Json& status, const Techniques& techniques) {
    Table table;
    table.row("state", plain(status.at("state")));
    table.row("health", plain(status.at("health")));
    for (const Json& problem : status.at("problems")) table.row("", plain(problem));
    const Json& compute = status.at("compute");
    table.row("compute", fmt::format("{} ({}), workers: {}", plain(compute.at("device")),
                                     plain(compute.at("description")), plain(compute.at("workers"))));
    const Json& fft = status.at("fft");
    table.row("FFT",
              fmt::format("{} (available: {})", fft.at("backend").is_null() ? "being probed" : plain(fft.at("backend")),
                          join(fft.at("available").get<std::vector<std::string>>(), ", ")));
    std::string_view label = "input";
    for (const Json& link : status.at("input")) {
        if (link.value("rank", 0) > 0) continue;
        table.row(std::exchange(label, ""), fmt::format("{} {}", plain(link.at("endpoint")),
                                                        link.at("connected") == true ? "connected" : "not connected"));
    }
    add_ranks(table, status.value("ranks", Json::array()));
    add_outputs(table, status);
    add_series(table, status, techniques);
    add_flow(table, status);
    return table.text();
}

}  // namespace beambroker::cli

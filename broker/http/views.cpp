#include "broker/http/views.hpp"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#include "broker/http/assembly.hpp"
#include "broker/http/parts.hpp"
#include "core/text.hpp"

namespace beambroker::http {
namespace {

constexpr size_t most_replies = 32;
constexpr size_t most_reply_bytes = 50'000'000;
constexpr size_t most_snapshots = 16;
constexpr size_t most_snapshot_bytes = 200'000'000;
constexpr size_t most_pictures = 2;
constexpr size_t most_cells = size_t{2048} * 2048;
constexpr double recent_s = 0.5;
constexpr int niceness = 15;

void check_keys(const Query& query, const std::vector<std::string>& known) {
    for (const auto& [key, value] : query) {
        if (std::ranges::count(known, key) > 0) continue;
        fail("unknown key \"{}\"; this path takes {}", printable(key), known.empty() ? "none" : join(known, ", "));
    }
}

std::optional<double> number_in(const Query& query, const std::string& key) {
    if (!query.contains(key)) return std::nullopt;
    const std::optional<double> number = parse_number(query.at(key));
    if (!number || std::abs(*number) > 1e38) fail("{} must be a number, not \"{}\"", key, printable(query.at(key)));
    return number;
}

std::optional<int64_t> whole_in(const Query& query, const std::string& key, int64_t least = -1'000'000'000) {
    const std::optional<double> number = number_in(query, key);
    if (number && (*number != std::floor(*number) || *number < static_cast<double>(least) || *number > 1e15)) {
        fail("{} must be a whole number from {}, not {}", key, least, *number);
    }
    return number ? std::optional{static_cast<int64_t>(*number)} : std::nullopt;
}

Window window_in(const Query& query, const Assembly& image) {
    const auto span = [&](const char* start_key, const char* length_key, int64_t whole) {
        const int64_t start = whole_in(query, start_key).value_or(0);
        const int64_t end = std::min(whole, start + whole_in(query, length_key, 1).value_or(whole - start));
        if (end <= std::max<int64_t>(start, 0))
            fail("the window lies outside the image of {} x {} pixels", image.width(), image.height());
        return std::pair{static_cast<uint32_t>(std::max<int64_t>(start, 0)), static_cast<uint32_t>(end)};
    };
    const auto [left, right] = span("x", "width", image.width());
    const auto [top, bottom] = span("y", "height", image.height());
    const auto binning =
        static_cast<uint32_t>(std::min<int64_t>(whole_in(query, "binning", 1).value_or(1), max_image_side));
    const Window window{left, top, right - left, bottom - top, binning};
    if (size_t{window.columns()} * window.rows() > most_cells) {
        fail("that is {} x {} cells, but 2048 x 2048 is the most; raise binning", window.columns(), window.rows());
    }
    return window;
}

bool takes_deflate(const Request& request) {
    return request.header("accept-encoding").value_or("").find("deflate") != std::string::npos;
}

Response cbor_response(const Bytes& bytes, bool deflated) {
    constexpr const char* type = "application/cbor";
    uLongf size = compressBound(bytes.size());
    std::string packed(deflated ? size : 0, '\0');
    if (!deflated || compress2(reinterpret_cast<Bytef*>(packed.data()), &size, bytes.data(), bytes.size(), 1) != Z_OK) {
        return Response::of(type, {bytes.begin(), bytes.end()});
    }
    Response response = Response::of(type, packed.substr(0, size));
    response.headers.emplace_back("Content-Encoding", "deflate");
    return response;
}

Response image_response(const char* type, std::string bytes, const PageState::Snapshot& snapshot) {
    Response response = Response::of(type, std::move(bytes));
    response.headers = {{"X-Series-Id", std::to_string(snapshot.series->header->key.id)},
                        {"X-Image-Id", std::to_string(snapshot.result->frame_id)}};
    return response;
}

/// Keeps the first in any case.
template <class Item, class Size>
void trim_list(std::list<Item>& items, size_t most, size_t most_bytes, const Size& size_of) {
    size_t count = 0;
    size_t bytes = 0;
    items.remove_if([&](const Item& item) {
        bytes += size_of(item);
        ++count;
        return count > 1 && (count > most || bytes > most_bytes);
    });
}

/// Moves it to the front. False if there is none.
template <class Item, class Matches>
bool bring_forward(std::list<Item>& items, const Matches& matches) {
    const auto found = std::ranges::find_if(items, matches);
    if (found == items.end()) return false;
    items.splice(items.begin(), items, found);
    return true;
}

}  // namespace

Views::Views(const PageState& page, std::vector<Additions::PagePart> added)
    : page_{page}, added_{std::move(added)}, thread_{"pictures", 1} {
    thread_.post([] { setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), niceness); });
}

std::map<std::string, uint64_t> Views::serials_of(const PageState::Overview& page) const {
    std::map<std::string, uint64_t> serials{
        {"frame", page.frame.serial}, {"trends", page.trends_serial}, {"waterfall", page.waterfall_serial}};
    for (const Additions::PagePart& part : added_) serials[part.name] = page.part(part.name).serial;
    return serials;
}

void Views::describe(Json& reply) const {
    const auto [page, columns] = page_.columns();
    reply["series"] = nullptr;
    if (page.series) {
        const SeriesHeader& header = *page.series->header;
        const Assembly assembly{header};
        reply["series"] = {{"ordinal", page.series->ordinal},
                           {"run_id", page.series->run_id},
                           {"series_id", header.key.id},
                           {"series_unique_id", header.key.unique_id},
                           {"name", header.name},
                           {"sample_name", printable(header.sample_name, 1000)},
                           {"user_data", printable(header.user_data_json, 10'000)},
                           {"width", header.width},
                           {"height", header.height},
                           {"image_width", assembly.width()},
                           {"image_height", assembly.height()},
                           {"pixel_type", header.pixel_type ? Json(name_of(*header.pixel_type)) : Json{}},
                           {"frames", or_null(header.frame_count)},
                           {"ended", page.ended}};
    }
    reply["columns"] = Json::array();
    for (const Column& column : columns) {
        reply["columns"].push_back({{"name", column.name}, {"unit", column.unit}, {"description", column.description}});
    }
    for (const auto& [name, serial] : serials_of(page)) reply["parts"][name] = serial > 0 ? Json(serial) : Json{};
}

Response Views::share(const std::string& subject, uint64_t serial, const std::function<Work()>& prepare) {
    std::unique_lock lock{mutex_};
    const bool is_made = bring_forward(made_, [&](const Made& made) {
        return made.subject == subject && (made.serial == serial || seconds_since(made.time) < recent_s);
    });
    if (!is_made) {
        const auto task = std::make_shared<std::packaged_task<Response()>>(
            [work = prepare()]() mutable { return std::exchange(work, {})(); });
        made_.remove_if([&](const Made& made) { return made.subject == subject; });
        made_.push_front({subject, serial, Clock::now(), task->get_future()});
        thread_.post([task] { (*task)(); });
    }
    const std::shared_future<Response> response = made_.front().response;
    lock.unlock();
    response.wait();
    lock.lock();
    trim_list(made_, most_replies, most_reply_bytes, [](const Made& made) -> size_t {
        if (made.response.wait_for(std::chrono::seconds{0}) != std::future_status::ready) return 0;
        try {
            return made.response.get().body->size();
        } catch (const std::exception&) {
            return 0;
        }
    });
    return response.get();
}

Views::Snapshot Views::hold(std::optional<uint64_t> serial) {
    const Snapshot latest = page_.overview().frame;
    const uint64_t wanted = serial.value_or(latest.serial);
    const std::lock_guard lock{mutex_};
    if (!bring_forward(held_, [&](const Snapshot& snapshot) { return snapshot.serial == wanted; })) {
        if (!latest.value || wanted != latest.serial) {
            throw Refusal{404, serial ? "that frame is no longer held" : "there is no frame to show yet"};
        }
        held_.push_front(latest);
        trim_list(held_, most_snapshots, most_snapshot_bytes,
                  [](const Snapshot& snapshot) { return snapshot.value->image.chunk.size(); });
    }
    return held_.front();
}

const Picture& Views::picture_of(const Snapshot& snapshot) {
    if (!bring_forward(pictures_, [&](const auto& picture) { return picture.first == snapshot.serial; })) {
        if (pictures_.size() == most_pictures) pictures_.pop_back();
        pictures_.emplace_front(snapshot.serial, Picture{*snapshot.value->series->header, snapshot.value->image,
                                                         snapshot.value->user_data_json});
    }
    return pictures_.front().second;
}

Response Views::frame(const Request& request) {
    check_keys(request.query, {"serial", "x", "y", "width", "height", "binning"});
    const Snapshot snapshot = hold(whole_in(request.query, "serial", 1));
    const Window window = window_in(request.query, Assembly{*snapshot.value->series->header});
    const bool deflated = takes_deflate(request);
    const std::string subject = fmt::format("frame {} {} {} {} {} {} {}", snapshot.serial, window.x, window.y,
                                            window.width, window.height, window.binning, deflated);
    return share(subject, snapshot.serial, [&]() -> Work {
        return [=, this] {
            return cbor_response(frame_part(snapshot, window, picture_of(snapshot).cells(window)), deflated);
        };
    });
}

Response Views::part(const std::string& name, const Request& request) {
    if (name == "frame") return frame(request);
    const auto check_presence = [&](const PageState::Overview& page) {
        const std::map<std::string, uint64_t> serials = serials_of(page);
        if (!serials.contains(name)) throw Refusal{404, fmt::format("there is no part \"{}\"", printable(name))};
        if (serials.at(name) == 0) throw Refusal{404, fmt::format("the series has no {}", name)};
        return serials.at(name);
    };
    const PageState::Overview page = page_.overview();
    const uint64_t serial = check_presence(page);
    const auto added = std::ranges::find(added_, name, &Additions::PagePart::name);
    const std::string key = added != added_.end() ? added->option : name == "trends" ? "columns" : "";
    check_keys(request.query, key.empty() ? std::vector<std::string>{} : std::vector{key});
    const std::string choice = request.query.contains(key) ? request.query.at(key) : "";
    if (added != added_.end() && !choice.empty() && choice != "true" && choice != "false")
        fail("{} is true or false", key);

    const auto encoder = [&]() -> std::function<Bytes()> {
        if (name == "trends") {
            std::vector<std::string> columns;
            for (const auto& each : std::views::split(choice, ',')) columns.emplace_back(each.begin(), each.end());
            auto trends = page_.trends(columns);
            check_presence(trends.first);
            return [trends = std::move(trends)] { return trends_part(trends.first, trends.second); };
        }
        if (name == "waterfall") {
            auto waterfall = page_.waterfall();
            check_presence(waterfall.first);
            return [waterfall = std::move(waterfall)] { return waterfall_part(waterfall.first, waterfall.second); };
        }
        return [=] { return technique_part(*page.series, page.part(name, choice != "false")); };
    };
    const bool deflated = takes_deflate(request);
    return share(fmt::format("{} {} {} {}", name, page.series->ordinal, deflated, choice), serial, [&]() -> Work {
        return [encode = encoder(), deflated] { return cbor_response(encode(), deflated); };
    });
}

Response Views::png(const Request& request) {
    check_keys(request.query, {"size", "min", "max"});
    const auto size = static_cast<uint32_t>(std::min<int64_t>(whole_in(request.query, "size", 1).value_or(1024), 8192));
    const std::optional<double> least = number_in(request.query, "min");
    const std::optional<double> greatest = number_in(request.query, "max");
    if (least && greatest && *least >= *greatest) fail("min must be below max");
    const Snapshot snapshot = hold(std::nullopt);
    const Assembly image{*snapshot.value->series->header};
    const Window window{0, 0, image.width(), image.height(),
                        (std::max(image.width(), image.height()) + size - 1) / size};
    const std::string subject =
        fmt::format("png {} {} {} {}", snapshot.serial, window.binning, least.value_or(NAN), greatest.value_or(NAN));
    return share(subject, snapshot.serial, [&]() -> Work {
        return [=, this] {
            return image_response("image/png", png_of(picture_of(snapshot).cells(window), least, greatest),
                                  *snapshot.value);
        };
    });
}

Response Views::tiff(const Request& request) {
    check_keys(request.query, {});
    const Snapshot snapshot = hold(std::nullopt);
    return share(fmt::format("tiff {}", snapshot.serial), snapshot.serial, [&]() -> Work {
        return [=, this] { return image_response("image/tiff", picture_of(snapshot).tiff(), *snapshot.value); };
    });
}

}  // namespace beambroker::http

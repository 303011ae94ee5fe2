#include "core/log.hpp"

#include <array>
#include <cstdlib>
#include <string>

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "core/text.hpp"

namespace beambroker::log {

void write(Level level, std::string_view message) {
    constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
    // Messages quote what senders and files say; they must not be able to forge lines or drive the terminal.
    const std::string line = printable(message, 2000);
    spdlog::default_logger_raw()->log(levels.at(static_cast<size_t>(level)), spdlog::string_view_t{line});
}

std::string level_in_use() {
    return spdlog::level::to_string_view(spdlog::default_logger_raw()->level()).data();
}

Session::Session(std::string_view level) {
    auto logger = spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>("beambroker");
    const bool journal_adds_time = std::getenv("JOURNAL_STREAM") != nullptr;
    logger->set_pattern(journal_adds_time ? "%l: %v" : "%Y-%m-%d %H:%M:%S.%e %^%l%$: %v");
    logger->set_level(spdlog::level::from_str(std::string{level}));
    spdlog::set_default_logger(logger);
}

Session::~Session() {
    spdlog::shutdown();  // writes out what is queued
    spdlog::set_default_logger(spdlog::stderr_color_mt("beambroker"));
}

}  // namespace beambroker::log

#pragma once

#include <cstdio>
#include <string>

#include "config/load.hpp"
#include "core/report.hpp"
#include "core/time.hpp"

namespace beambroker::cli {

constexpr int exit_ok = 0;
constexpr int exit_error = 1;
constexpr int exit_usage = 2;
/// The files were written, but frames are missing from them; or a spot list has no lattice, or a curve no fit.
constexpr int exit_incomplete = 3;
/// EX_TEMPFAIL, on which the systemd unit starts the daemon again.
constexpr int exit_restart = 75;

/// Writes and flushes. Unlike fmt::print it does not throw, so a closed terminal cannot interrupt the work.
void show(std::FILE* stream, const std::string& text);

/// "[#####.....]"
std::string bar(double share, size_t width);

/// On a terminal, a bar on standard error that is drawn over itself; elsewhere, a line every few seconds.
class ProgressBar {
public:
    ProgressBar(std::string verb, uint64_t total, const char* things = "frames");

    void update(uint64_t done);
    void finish(uint64_t done);

private:
    void draw(uint64_t done, const char* ending);

    std::string verb_;
    uint64_t total_;
    const char* things_;
    bool on_terminal_;
    Clock::time_point began_ = Clock::now();
    Clock::time_point drawn_ = began_;
};

/// Text on standard output that replaces the last on a terminal, and follows it elsewhere.
class LiveText {
public:
    LiveText();

    void draw(const std::string& text);
    bool on_terminal() const { return on_terminal_; }

private:
    bool on_terminal_;
    size_t lines_ = 0;
};

/// Prints a verdict, its warnings and the series' files. Returns the exit code that goes with it.
int show_report(const SeriesReport& report, const SettingsSources& sources);

}  // namespace beambroker::cli

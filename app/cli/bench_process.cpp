#include <atomic>

#include "analysis/settings.hpp"
#include "app/bench/scratch.hpp"
#include "app/bench/timing.hpp"
#include "app/cli/commands.hpp"
#include "app/cli/process_series.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "input/files/input_file.hpp"
#include "input/files/inputs.hpp"
#include "input/unpack.hpp"

namespace beambroker::cli {
namespace {

/// A long series of files, which are links to copies of a few.
class LinkedFiles {
public:
    LinkedFiles(const Path& directory, const std::vector<InputFile>& files, bool unpacked) : scratch_{directory} {
        for (const InputFile& file : files) {
            const Path given = file.name();
            const Bytes bytes = unpacked ? unpack(read_file(given)) : read_file(given);
            ending_ = is_packed(bytes) || unpacked ? given.stem().extension() : Path{};
            if (!unpacked) ending_ += given.extension();
            copies_.push_back(scratch_.path() / fmt::format("copy_{}", copies_.size()));
            File::create(copies_.back()).write_at(0, bytes);
        }
    }

    const std::string& ending() const { return ending_; }

    std::vector<std::string> first(uint64_t count) {
        while (links_.size() < count) {
            const Path link = scratch_.path() / fmt::format("frame_{:06}{}", links_.size() + 1, ending_);
            std::filesystem::create_hard_link(copies_[links_.size() % copies_.size()], link);
            links_.push_back(link);
        }
        return {links_.begin(), links_.begin() + static_cast<std::ptrdiff_t>(count)};
    }

private:
    bench::Scratch scratch_;
    std::string ending_;
    std::vector<Path> copies_;
    std::vector<std::string> links_;
};

double files_read_per_second(const std::vector<std::string>& files) {
    const auto began = Clock::now();
    std::atomic<size_t> next = 0;
    in_parallel(allowed_cores().size(), [&](size_t /*thread*/) {
        for (size_t index = next++; index < files.size(); index = next++) unpack(read_file(files[index]));
    });
    return static_cast<double>(files.size()) / seconds_since(began);
}

void time_process(const bench::Context& context, const std::vector<InputFile>& files, bool unpacked) {
    const Path directory = context.options.directory.value_or(".");
    LinkedFiles series{directory, files, unpacked};
    const bench::Scratch output{directory};
    SettingsSources sources = context.sources;
    sources.assignments.push_back(assignment("writer.directory", output.path()));
    const auto run = [&](uint64_t frames) {
        const std::vector<std::string> inputs = series.first(frames);
        const auto began = Clock::now();
        const std::unique_ptr<FrameSource> source = open_inputs(inputs);
        Peers none;
        const SeriesReport report =
            process_series({sources, {}, source->header()}, *source, none, [](uint64_t /*done*/) { return true; });
        const double seconds = seconds_since(began);
        if (report.verdict != Verdict::complete || report.analysed != source->frame_count())
            fail("a series was {} {}", summarise(report), report.error);
        output.clear();
        return bench::Timing{report.analysed, seconds};
    };
    const double frame_MB =
        1e-6 * static_cast<double>(open_inputs(series.first(1))->read(0).images.front().chunk.size());
    // A file has only so many links.
    const auto most = static_cast<uint64_t>(std::clamp(context.options.write_MB / frame_MB, 1.0, 50'000.0));
    // Starting takes a second or two, which would be most of a short run. What one more round of files adds to that
    // tells how many take the time that is wanted.
    const uint64_t round = std::min<uint64_t>(4 * allowed_cores().size(), most);
    const double start_s = run(1).seconds;
    const double frame_s = std::max(run(round).seconds - start_s, 0.1) / static_cast<double>(round);
    const bench::Timing timing =
        run(std::clamp(static_cast<uint64_t>(8 * context.options.seconds / frame_s), round, most));
    context.report.rows.push_back(
        {.part = "process",
         .name = fmt::format("{} files", series.ending()),
         .frame = "input",
         .finder = load_settings(sources)->analysis.get<SharedSettings>().spots.adaptive() ? "adaptive" : "dispersion",
         .figure = timing.rate(),
         .unit = "frames/s",
         .limit = files_read_per_second(series.first(std::min<uint64_t>(timing.frames, 8 * allowed_cores().size()))),
         .limit_name = "reading and unpacking",
         .details = {{"frames", timing.frames}, {"one_frame_s", start_s}}});
}

void measure_process(const bench::Context& context) {
    if (context.options.inputs.empty() && context.options.parts.empty()) return;
    const std::vector<InputFile> files = list_input_files(context.options.inputs);
    if (files.empty() || !open_inputs(context.options.inputs)->reads_concurrently()) {
        if (context.options.parts.empty()) return;
        fail("it needs --input, with files of one frame each");
    }
    if (is_packed(File::open_for_reading(files.front().name()).read_at(0, 4))) time_process(context, files, true);
    time_process(context, files, false);
}

}  // namespace

void add_process_benchmark(CommandLine& line) {
    line.benchmarks.push_back({"process", measure_process, false});
}

}  // namespace beambroker::cli

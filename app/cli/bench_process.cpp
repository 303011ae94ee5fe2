#include <atomic>

#include "analysis/settings.hpp"
#include "app/bench/scratch.hpp"
#include "app/bench/timing.hpp"
#include "app/bench/workload.hpp"
#include "app/cli/commands.hpp"
#include "app/cli/process_series.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "input/files/input_file.hpp"
#include "input/files/inputs.hpp"
#include "input/unpack.hpp"
#include "writer/series_paths.hpp"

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

/// A long series of stills, which is a master's frames over and over.
class RepeatedMaster final : public FrameSource {
public:
    RepeatedMaster(const std::string& master, uint64_t rounds) : master_{open_inputs({master})}, rounds_{rounds} {
        header_.frame_count = rounds * master_->frame_count();
        header_.goniometer.clear();
    }

    const SeriesHeader& header() const override { return header_; }
    bool fetches_apart() const override { return master_->fetches_apart(); }
    Frame read(uint64_t id) override { return master_->read(id % master_->frame_count()); }
    FrameFetch locate(uint64_t id) override { return master_->locate(id % master_->frame_count()); }

    FrameLinks links() const override {
        const FrameLinks once = master_->links();
        FrameLinks all;
        for (uint64_t round = 0; round < rounds_; ++round) {
            for (const FrameLinks::Stack& stack : once.stacks)
                all.stacks.emplace_back(stack).first_id += round * master_->frame_count();
        }
        return all;
    }

private:
    std::unique_ptr<FrameSource> master_;
    uint64_t rounds_;
    SeriesHeader header_ = master_->header();
};

/// In pieces of a frame's size, on all cores.
double frames_read_per_second(const Path& master, uint64_t frames) {
    const std::string name = master.filename();
    const SeriesPaths paths{master.parent_path(), name.substr(0, name.rfind("_master"))};
    std::vector<File> files;
    uint64_t bytes = 0;
    while (name_taken(paths.data(files.size())))
        bytes += files.emplace_back(File::open_for_reading(paths.data(files.size()))).size();
    const uint64_t frame_bytes = bytes / frames;
    std::vector<std::pair<const File*, uint64_t>> pieces;
    for (const File& file : files) {
        for (uint64_t at = 0, size = file.size(); at < size; at += frame_bytes) pieces.emplace_back(&file, at);
    }
    const auto began = Clock::now();
    std::atomic<size_t> next = 0;
    in_parallel(allowed_cores().size(), [&](size_t /*thread*/) {
        Bytes room(frame_bytes);
        for (size_t i = next++; i < pieces.size(); i = next++)
            pieces[i].first->read_at(pieces[i].second, std::span{room});
    });
    return static_cast<double>(frames) / seconds_since(began);
}

/// `process` into a folder of its own, from opening the input to the verdict.
class TimedProcess {
public:
    TimedProcess(const bench::Context& context, SettingsSources sources)
        : output_{context.options.directory.value_or(".")}, sources_{std::move(sources)} {
        sources_.assignments.push_back(assignment("writer.directory", output_.path()));
    }

    bench::Timing run(const std::function<std::unique_ptr<FrameSource>()>& open, Saved saved) {
        output_.clear();
        const auto began = Clock::now();
        const std::unique_ptr<FrameSource> source = open();
        Peers none;
        const SeriesReport report = process_series({sources_, {}, source->header()}, std::nullopt, *source, saved, none,
                                                   [](uint64_t /*done*/) { return true; });
        const double seconds = seconds_since(began);
        if (report.verdict != Verdict::complete || report.analysed != source->frame_count())
            fail("a series was {} {}", summarise(report), report.error);
        master_ = report.master_file;
        return {report.analysed, seconds};
    }

    /// Of the last run.
    const std::string& master() const { return master_; }

    bench::Row row(std::string name, const bench::Timing& timing, double start_s) const {
        const bool adaptive = load_settings(sources_)->analysis.get<SharedSettings>().spots.adaptive();
        return {.part = "process",
                .name = std::move(name),
                .frame = "input",
                .finder = adaptive ? "adaptive" : "dispersion",
                .figure = timing.rate(),
                .unit = "frames/s",
                .details = {{"frames", timing.frames}, {"one_frame_s", start_s}}};
    }

private:
    bench::Scratch output_;
    SettingsSources sources_;
    std::string master_;
};

// Starting takes a second or so, which would be most of a short run.
constexpr double length_of_runs = 8;

void time_results_only(const bench::Context& context, const std::string& master, double start_s) {
    const std::unique_ptr<FrameSource> source = open_inputs({master});
    const uint64_t frames = source->frame_count();
    auto some = bench::FrameSet::read("input", *source, context.options.distinct_frames, 1);
    some.header.goniometer.clear();
    const auto workload = bench::Workload::prepare(std::move(some), context.sources, "", nullptr);
    bench::Report of_engine;
    measure_engine("process", workload, context.compute, {.fft = &context.fft()}, context.options.seconds / 2,
                   of_engine);
    const double engine_rate = of_engine.rows.front().figure;
    const double read_rate = frames_read_per_second(master, frames);
    const double limit = std::min(engine_rate, read_rate);

    const double most = 1e6 * context.options.write_MB / static_cast<double>(workload.expected.front().footprint());
    const double wanted = std::min(length_of_runs * context.options.seconds * limit, most);
    const auto rounds = std::max<uint64_t>(static_cast<uint64_t>(wanted) / frames, 1);
    TimedProcess process{context, workload.sources};
    const auto open = [&] { return std::make_unique<RepeatedMaster>(master, rounds); };
    bench::Row row = process.row("master, results only", process.run(open, Saved::results_only), start_s);
    row.limit = limit;
    row.limit_name = engine_rate < read_rate ? "the engine" : "plain reads";
    row.details.insert(row.details.end(),
                       {{"engine_frames_per_s", engine_rate}, {"plain_reads_frames_per_s", read_rate}});
    context.report.rows.push_back(std::move(row));
}

void time_process(const bench::Context& context, const std::vector<InputFile>& files, bool unpacked, bool with_master) {
    LinkedFiles series{context.options.directory.value_or("."), files, unpacked};
    TimedProcess process{context, context.sources};
    const auto run = [&](uint64_t frames) {
        const std::vector<std::string> inputs = series.first(frames);
        return process.run([&] { return open_inputs(inputs); }, Saved::frames_and_results);
    };
    const double frame_MB =
        1e-6 * static_cast<double>(open_inputs(series.first(1))->read(0).images.front().chunk.size());
    // A file has only so many links.
    const auto most = static_cast<uint64_t>(std::clamp(context.options.write_MB / frame_MB, 1.0, 50'000.0));
    // What one more round of files adds to the start tells how many take the time that is wanted.
    const uint64_t round = std::min<uint64_t>(4 * allowed_cores().size(), most);
    const double start_s = run(1).seconds;
    const double frame_s = std::max(run(round).seconds - start_s, 0.1) / static_cast<double>(round);
    const bench::Timing timing =
        run(std::clamp(static_cast<uint64_t>(length_of_runs * context.options.seconds / frame_s), round, most));
    bench::Row row = process.row(fmt::format("{} files", series.ending()), timing, start_s);
    row.limit = files_read_per_second(series.first(std::min<uint64_t>(timing.frames, 8 * allowed_cores().size())));
    row.limit_name = "reading and unpacking";
    context.report.rows.push_back(std::move(row));
    if (with_master) time_results_only(context, process.master(), start_s);
}

void measure_process(const bench::Context& context) {
    if (context.options.inputs.empty() && context.options.parts.empty()) return;
    const std::vector<InputFile> files = list_input_files(context.options.inputs);
    const auto is_one_frame = [](const InputFile& file) {
        return file.is_image_file() && file.survey().announced == 1;
    };
    if (files.empty() || !std::ranges::all_of(files, is_one_frame)) {
        if (context.options.parts.empty()) return;
        fail("it needs --input, with files of one frame each");
    }
    const bool packed = is_packed(File::open_for_reading(files.front().name()).read_at(0, 4));
    time_process(context, files, packed, true);
    if (packed) time_process(context, files, false, false);
}

}  // namespace

void add_process_benchmark(CommandLine& line) {
    line.benchmarks.push_back({"process", measure_process, false});
}

}  // namespace beambroker::cli

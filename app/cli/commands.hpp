#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/nufft/spec.hpp"
#include "app/bench/bench.hpp"
#include "app/simulator/scene.hpp"
#include "config/load.hpp"
#include "core/file.hpp"
#include "core/series.hpp"
#include "input/stream/dialect.hpp"

/// The subcommands. Each returns the exit code, or throws an Error, which main prints.
namespace beambroker::cli {

constexpr int exit_ok = 0;
constexpr int exit_error = 1;
constexpr int exit_usage = 2;
/// The files were written, but frames are missing from them; or a spot list has no lattice, or a curve no fit.
constexpr int exit_incomplete = 3;
/// EX_TEMPFAIL, on which the systemd unit starts the daemon again.
constexpr int exit_restart = 75;

struct SendOptions {
    std::string endpoint = "tcp://127.0.0.1:31001";
    std::optional<double> rate_Hz;
    std::optional<uint64_t> series_id;
    Dialect dialect;
};

struct ClientOptions {
    std::optional<std::string> endpoint;
    std::optional<double> timeout_s;
    std::optional<std::string> token_file;
    bool json = false;
    bool watch = false;
};

struct FitOptions {
    std::string file;
    std::vector<std::string> fixed;   ///< NAME=VALUE
    std::vector<std::string> free;    ///< NAME, or NAME=START
    std::vector<std::string> limits;  ///< NAME=MIN:MAX
    std::optional<std::string> columns;
    std::optional<std::string> q_unit;
    std::optional<int> dimensions;
    std::optional<double> q_min_inv_A;
    std::optional<double> q_max_inv_A;
    std::vector<std::string> excluded;  ///< AXIS=FROM:TO
    std::optional<std::string> svg;
    bool json = false;
};

struct CalibrateOptions {
    std::vector<std::string> dark;
    std::vector<std::vector<std::string>> flats;  ///< the files of each level of light
    std::string output;
};

struct NufftOptions {
    std::string direction;  ///< "forward" or "adjoint"
    std::string input;
    std::string output;
    std::string nodes = "/nodes";
    std::optional<std::string> data;
    nufft::Spec spec;  ///< but for the two below
    std::string window = name_of(spec.window);
    std::string precompute = name_of(spec.precompute);
    std::optional<std::string> precision;  ///< "float" or "double"
    size_t repeats = 1;
    size_t checked = 0;
    bool force = false;
    bool json = false;
};

int serve(const SettingsSources& sources, bool without_mpi);
int process(SettingsSources sources, const std::vector<std::string>& inputs, const ScanPlanPtr& plan,
            const std::string& directory, bool without_mpi, bool without_stored_settings);
/// `find_cell` sets aside the cell of the settings and those of the files.
int index_lists(SettingsSources sources, const std::vector<std::string>& files, bool find_cell, bool json);
int fit_curve(SettingsSources sources, const FitOptions& options);
/// Answers each line of JSON on standard input.
int evaluate_model(const SettingsSources& sources);
/// Writes an sCMOS camera's maps of offset, variance and gain.
int calibrate(const CalibrateOptions& options);
int transform_arrays(const SettingsSources& sources, const NufftOptions& options);
int replay(const std::vector<std::string>& inputs, const ScanPlanPtr& plan, const SendOptions& options);
/// Ends after `series` end messages, or for 0 when it is interrupted.
int record(const std::string& endpoint, const std::string& file, uint64_t series);
int simulate(simulator::Scene scene, const SendOptions& options, const std::optional<std::string>& truth_file);
int status(const SettingsSources& sources, const ClientOptions& options);
int ctl(const SettingsSources& sources, const ClientOptions& options, const std::string& command,
        const std::vector<std::string>& arguments);
int recover(const SettingsSources& sources, const std::optional<std::string>& directory, bool force);
/// Makes series of the frames in a recovery or rejected file, beside it, unless they have been made before. It shows
/// each, and gives the exit code. The file stays as it is.
int recover_kept_frames(const Path& file, const SettingsSources& sources);
int benchmark(const SettingsSources& sources, const bench::Options& options);
int demo(SettingsSources sources, simulator::Scene scene, double rate_Hz, const std::optional<std::string>& directory);

}  // namespace beambroker::cli

#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>

#include "config/geometry_file.hpp"
#include "config/group.hpp"
#include "config/region.hpp"
#include "core/fft_backend.hpp"
#include "core/geometry.hpp"
#include "core/non_copyable.hpp"
#include "core/pixels.hpp"
#include "core/type_map.hpp"

/// The daemon's own settings. Those of the analysis are declared beside the code that uses them.
namespace beambroker {

constexpr size_t bytes_per_MB = 1'000'000;

enum class StreamProtocol { automatic, v1, v2, camera, sls };
enum class InputSocket { pull, sub };

/// Which of a camera's numbers is frame 0 of a series.
struct FirstFrame {
    enum class Rule { automatic, received, given };

    Rule rule{};
    uint64_t number{};  ///< if it is given

    static FirstFrame declared_in(const SettingsGroup& input);
};

struct InputSettings : SettingsGroup {
    std::vector<std::string> endpoints = get<std::vector<std::string>>(
        "endpoints", {"tcp://127.0.0.1:31001"}, {.min_items = 1, .max_items = 64, .unique = true},
        "The detector's sockets, or with `bind` the daemon's own.");
    StreamProtocol protocol =
        choice<StreamProtocol>("protocol", "auto",
                               {{"auto", StreamProtocol::automatic},
                                {"v1", StreamProtocol::v1},
                                {"v2", StreamProtocol::v2},
                                {"camera", StreamProtocol::camera},
                                {"sls", StreamProtocol::sls}},
                               "The stream's protocol: DECTRIS Stream V1, V2 (which includes "
                               "Jungfraujoch), or a camera's. `auto` recognises each message of those. `sls` is "
                               "slsDetectorPackage's, with an endpoint for each port of a JUNGFRAU.");
    InputSocket socket = choice<InputSocket>(
        "socket", "pull", {{"pull", InputSocket::pull}, {"sub", InputSocket::sub}},
        "`pull` for a sender's PUSH socket, or `sub` for its PUB socket, which drops what is not fetched in time.");
    bool bind = flag("bind", false, "Listen on the endpoints, for a sender that connects.");
    FirstFrame first_frame = FirstFrame::declared_in(*this);
    int connections =
        get<int>("connections", 1, {.min = 1, .max = 64}, "Connections to each endpoint, each with its own threads.");
    double end_grace_s =
        get<double>("end_grace_s", 1, {.min = 0, .max = 3600},
                    "How long an ended series waits for late frames, and an early frame for its start.");
    double stalled_after_s = get<double>("stalled_after_s", 5, {.min = 0.01, .max = 1e6},
                                         "An open series is shown as stalled after this long without a frame, or three "
                                         "frame times if that is longer. It stays open.");
    size_t buffer_bytes =
        bytes_per_MB *
        get<size_t>(
            "buffer_MB", 3000, {.min = 1, .max = 1e8},
            "Memory for frames that wait for the disk or the analysis. The analysis may hold three quarters of it.");
    size_t max_message_bytes =
        bytes_per_MB * get<size_t>("max_message_MB", 1000, {.min = 1, .max = 2000},
                                   "The largest message whose frame is analysed. A larger one is saved all the same, "
                                   "with a warning, and so leaves the memory sooner.");
    std::optional<std::string> simplon_url =
        optional<std::string>("simplon_url", {.min_length = 8},
                              "The detector's control unit, as http://HOST[:PORT], whose count of dropped frames is "
                              "then read; null for none.");

    /// That each bring whole frames. A JUNGFRAU's ports together are one.
    size_t connection_count() const {
        return protocol == StreamProtocol::sls ? 1 : endpoints.size() * static_cast<size_t>(connections);
    }
    void check();
};

enum class DeviceChoice { automatic, gpu, cpu };
enum class Pinning { none, numa, cores };

struct ComputeSettings : SettingsGroup {
    DeviceChoice device = choice<DeviceChoice>(
        "device", "auto", {{"auto", DeviceChoice::automatic}, {"gpu", DeviceChoice::gpu}, {"cpu", DeviceChoice::cpu}},
        "`auto` takes the GPU if there is one; `gpu` refuses to start without one.");
    int workers = get<int>(
        "workers", 0, {.min = 0, .max = 1024},
        "Analysis threads. 0 chooses: half the cores and at most 8 for each GPU, or all cores but one without a GPU.");
    std::vector<int> gpus =
        get<std::vector<int>>("gpus", {0}, {.min = 0, .max = 15, .min_items = 1, .max_items = 16, .unique = true},
                              "The CUDA numbers of the GPUs to use. If you set this, all of them must work. Ranks on "
                              "one machine share them out; by default each rank takes one of the machine's GPUs.");
    Pinning pinning = choice<Pinning>(
        "pinning", "none", {{"none", Pinning::none}, {"numa", Pinning::numa}, {"cores", Pinning::cores}},
        "`numa` keeps each worker on the cores near its GPU; `cores` gives it one of those to itself.");
    std::string fft_backend_name =
        get<std::string>("fft_backend", "auto", {},
                         "`auto`, `cufft`, `vkfft` or `fftw`, in any case. BEAMBROKER_FFT_BACKEND overrides it.");
    bool restart_on_gpu_loss = flag(
        "restart_on_gpu_loss", false,
        "Whether it has the effect of the `restart` command when the GPU has failed so often that it is given up.");
    FftBackend fft_backend{};  ///< as that name and the environment choose it

    void check() { fft_backend = wanted_fft_backend(fft_backend_name); }
};

struct WriterSettings : SettingsGroup {
    bool enabled = flag("enabled", true, "Whether anything is saved.");
    std::string directory = get<std::string>("directory", "data", {}, "Where files go; created if missing.");
    std::optional<uint64_t> frames_per_file = optional<uint64_t>(
        "frames_per_file", {.min = 1, .max = 1e6},
        "Frames in each data file; with several ranks, at most 10000. Null chooses a round number "
        "from 10 to 1000, for up to 2 GB before compression, or 1 GB in a series of 4 to 99 such files.");
    int lanes = get<int>("lanes", 6, {.min = 1, .max = 64}, "Data files that can be written at once.");
    double flush_interval_s = get<double>("flush_interval_s", 1, {.min = 0.01, .max = 3600},
                                          "How often the frames of open files are flushed to the storage device.");
    double low_space_bytes = 1e9 * get<double>("low_space_GB", 1, {.min = 0, .max = 1e9},
                                               "Free space below which there is an alarm. There is one too if less "
                                               "than a minute of writing is left. 0 turns both off.");
};

struct PublishSettings : SettingsGroup {
    std::optional<std::string> results = get<std::optional<std::string>>(
        "results", "tcp://127.0.0.1:5601", {}, "Where every frame's results are published; null for nowhere.");
    std::optional<std::string> preview = get<std::optional<std::string>>(
        "preview", "tcp://127.0.0.1:5602", {}, "Where sample images are published; null for nowhere.");
    double preview_rate_Hz =
        get<double>("preview_rate_Hz", 5, {.min = 0.001, .max = 10000}, "The most preview images a second.");
    std::optional<std::string> relay =
        optional<std::string>("relay", {}, "Where a PUSH socket passes the input on unchanged; null for nowhere.");
    size_t relay_queue_bytes =
        bytes_per_MB *
        get<size_t>("relay_queue_MB", 500, {.min = 1, .max = 1e6},
                    "Memory for images that the relay's consumer has not yet taken. Beyond it they are left out.");

    void check() const;
};

struct HttpAddress {
    std::string host;  ///< an IPv6 address has no brackets
    uint16_t port{};

    static std::optional<HttpAddress> parse(const std::optional<std::string>& text);
};

struct HttpSettings : SettingsGroup {
    std::optional<HttpAddress> listen = HttpAddress::parse(optional<std::string>(
        "listen", {}, "HOST:PORT, such as 127.0.0.1:5603. The port 0 takes a free one. Null turns HTTP off."));
    std::vector<std::string> host_names = get<std::vector<std::string>>(
        "host_names", {}, {},
        "Names by which it is reached, besides localhost and the machine's own. IP addresses need no entry.");
};

struct SiteSettings : SettingsGroup {
    std::optional<std::string> instrument =
        optional<std::string>("instrument", {.min_length = 0}, "The beamline's name.");
    std::optional<std::string> source = optional<std::string>("source", {.min_length = 0}, "The facility's name.");
};

struct DetectorSettings : SettingsGroup {
    std::optional<int64_t> saturation_value =
        optional<int64_t>("saturation_value", {.min = 1, .max = 4'294'967'295}, "The greatest valid pixel value.");
    std::optional<int64_t> underload_value =
        optional<int64_t>("underload_value", {.min = -2'147'483'648, .max = 4'294'967'295},
                          "The least valid pixel value. Without it, negative values are valid unless the frames show "
                          "that they mark gaps.");
    std::optional<std::string> sensor_material = optional<std::string>(
        "sensor_material", {},
        "The sensor's material, for parallax and the master file. DIALS knows Si, CdTe and GaAs.");
    std::optional<double> sensor_thickness_mm = optional<double>(
        "sensor_thickness_mm", {.min = 0.001, .max = 20},
        "The sensor's thickness, for parallax and the master file. DIALS refuses a series without one.");
    std::optional<std::string> channel =
        optional<std::string>("channel", {},
                              "The channel that is analysed and shown as /entry/data/data, instead of the first. A "
                              "change holds from the next series.");

    void check() const;
};

struct GeometrySettings : SettingsGroup {
    using Triple = std::array<double, 3>;
    using Pair = std::array<double, 2>;

    std::optional<std::string> file =
        optional<std::string>("file", {},
                              "A PONI file, a CrystFEL geometry or an NXmx master, which places the detector's panels, "
                              "and sets the wavelength where it has one. The other geometry keys override it.");
    std::optional<std::string> poni_file =
        optional<std::string>("poni_file", {},
                              "A pyFAI calibration, which sets the detector's pose, and pixel size and wavelength "
                              "where it has them. The other geometry keys override it.");
    std::optional<Vec3> corner_mm = vector_of(
        optional<Triple>("corner_mm", {.min = -1e6, .max = 1e6},
                         "The outer corner of the first pixel in the NeXus frame, [x, y, z] from the sample."));
    std::optional<Vec3> fast_axis = vector_of(optional<Triple>(
        "fast_axis", {.min = -1000, .max = 1000},
        "The direction in which the column index grows, in the NeXus frame. An upright detector has [-1, 0, 0]."));
    std::optional<Vec3> slow_axis =
        vector_of(optional<Triple>("slow_axis", {.min = -1000, .max = 1000},
                                   "The direction in which the row index grows. An upright detector has [0, -1, 0]."));
    std::optional<double> distance_mm = optional<double>("distance_mm", {.above = 0, .max = 1e6},
                                                         "From the sample to the detector's plane, along its normal.");
    std::optional<Pair> beam_center_px =
        optional<Pair>("beam_center_px", {.min = -1e7, .max = 1e7}, "[x, y] from the outer corner of the first pixel.");
    std::optional<double> wavelength_A =
        optional<double>("wavelength_A", {.above = 0, .max = 10000}, "The wavelength.");
    std::optional<Pair> pixel_size_mm = read_pixel_size();
    std::optional<Vec3> rotation_axis = vector_of(optional<Triple>(
        "rotation_axis", {.min = -1000, .max = 1000},
        "The direction of the scanned goniometer axis in the NeXus frame. Streams that do not say have [-1, 0, 0]."));
    std::optional<bool> parallax = optional<bool>("parallax", {},
                                                  "Whether all angles allow for the depth at which the sensor absorbs, "
                                                  "or none do. With null a PONI file decides, "
                                                  "and without one only spots and predictions do.");
    std::shared_ptr<const GeometryFile> from_file;  ///< of either key, or null

    const Poni* poni() const { return from_file && from_file->poni ? &*from_file->poni : nullptr; }
    /// It also reads the file, and makes unit vectors of the directions.
    void check();
    std::optional<Pair> read_pixel_size() const;
    static std::optional<Vec3> vector_of(const std::optional<Triple>& parts) {
        return parts ? std::optional{Vec3{(*parts)[0], (*parts)[1], (*parts)[2]}} : std::nullopt;
    }
};

struct JungfrauSettings : SettingsGroup {
    std::vector<std::string> gain_files = get<std::vector<std::string>>(
        "gain_files", {}, {.max_items = 64}, "PSI's gain map of each module, in the order of input.endpoints.");
    std::optional<std::string> pedestal_file = optional<std::string>(
        "pedestal_file", {},
        "An HDF5 file with /pedestal [3, y, x] in ADU, as a raw series' master has. It holds until the next dark run.");
    std::optional<double> photon_energy_keV =
        optional<double>("photon_energy_keV", {.min = 0.1, .max = 1000},
                         "What one photon leaves in a pixel. Null takes it from the wavelength.");
    bool follow_drift = flag("follow_drift", true, "Whether the pedestal of G0 follows the frames that are dark.");
    bool masks_double_pixels =
        choice<bool>("double_pixels", "mask", {{"mask", true}, {"keep", false}},
                     "Whether the large pixels between the chips are masked, or kept with all that they count.");
    bool saves_photons = choice<bool>("save", "raw", {{"raw", false}, {"photons", true}},
                                      "`raw` saves the words with their calibration. `photons` saves converted frames, "
                                      "which other programs read, and is the default of `process`.");
};

struct MaskSettings : SettingsGroup {
    using Size = std::array<uint32_t, 2>;

    std::vector<PixelMapPtr> files = read_files();
    std::map<std::string, Region> shapes =
        read_regions(*this, false, "shapes", "Shapes by name. Null removes one, or all.");
    std::vector<Run> runs = read_runs();
    std::optional<Size> runs_size_px = optional<Size>(
        "runs_size_px", {.min = 1, .max = 65535}, "[width, height] of the frames that the runs are for; null for any.");

    std::vector<PixelMapPtr> read_files() const;
    std::vector<Run> read_runs() const;
    bool operator==(const MaskSettings&) const = default;
};

enum class VetoMode { off, mark, drop };

struct VetoSettings : SettingsGroup {
    VetoMode mode =
        choice<VetoMode>("mode", "off", {{"off", VetoMode::off}, {"mark", VetoMode::mark}, {"drop", VetoMode::drop}},
                         "`drop` does not save the pixels of blank frames; `mark` saves them, and only flags them.");
    double blank_share =
        get<double>("blank_share", 0.01, {.min = 0, .max = 1}, "The share of blank frames that is kept all the same.");
    double wait_s = get<double>("wait_s", 1, {.min = 0.001, .max = 60},
                                "How long a frame waits for its result, before it is kept without one.");
};

/// Declares the rest of the group `analysis`.
class AnalysisDeclarations : public Interface {
public:
    virtual void read_settings(const SettingsGroup& analysis, TypeMap& into) const = 0;
};

using DeclarationsPtr = std::shared_ptr<const AnalysisDeclarations>;

/// One immutable snapshot of all settings.
struct Settings : SettingsGroup {
    Settings(const SettingsGroup& root, DeclarationsPtr declared);

    int64_t version = 1;  ///< each result names the snapshot that it was made with
    std::string json;     ///< the whole of it, defaults included
    std::vector<NamedMap> maps;
    /// For each of those maps, its absolute `path` and its `checksum`. Empty if there are none.
    std::string named_files_json;

    InputSettings input = read<InputSettings>("input", "The detector's stream.");
    ComputeSettings compute = read<ComputeSettings>("compute", "Where frames are analysed.");
    WriterSettings writer = read<WriterSettings>("writer", "The files.");
    PublishSettings publish = read<PublishSettings>("publish", "The live sockets.");
    HttpSettings http = read<HttpSettings>("http", "The web page, the HTTP API and the metrics.");
    SiteSettings site = read<SiteSettings>("site", "Names recorded in the master file.");
    DetectorSettings detector =
        read<DetectorSettings>("detector", "Replaces what the stream or the input files say. Null keeps their value.");
    GeometrySettings geometry =
        read<GeometrySettings>("geometry", "Replaces what the stream or the input files say. Null keeps their value.");
    JungfrauSettings jungfrau = read<JungfrauSettings>("jungfrau", "How the raw words of a JUNGFRAU become photons.");
    MaskSettings mask = read<MaskSettings>(
        "mask", "Pixels to leave out of the analysis, besides those that the stream or the input files mask.");
    std::string status_endpoint =
        group("status", "The status socket.")
            .get<std::string>("endpoint", "tcp://127.0.0.1:5600", {}, "Where commands are answered.");
    std::optional<std::string> token_file =
        group("access", "Who may change anything.")
            .optional<std::string>(
                "token_file", {},
                "The file with the token that changes need. Without it, a socket off loopback takes no changes.");
    std::string log_level =
        group("log", "The log, on standard error.")
            .choice<std::string>("level", "info",
                                 {{"info", "info"}, {"debug", "debug"}, {"warning", "warning"}, {"error", "error"}},
                                 "The least serious messages that are logged.");
    double shutdown_analysis_limit_s =
        group("shutdown", "Stopping.")
            .get<double>("analysis_limit_s", 30, {.min = 0, .max = 86400},
                         "How long a stop waits for queued analysis. Raw frames are always waited for.");
    VetoSettings veto;
    double catch_up_s = 0;

    DeclarationsPtr declarations;  ///< or null
    TypeMap analysis;              ///< the structs that they declare
};

using SettingsPtr = std::shared_ptr<const Settings>;

}  // namespace beambroker

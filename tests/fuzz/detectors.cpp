#include "config/geometry_file.hpp"
#include "config/spline_file.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/jungfrau_files.hpp"
#include "input/stream/sls_message.hpp"
#include "input/stream/sls_series.hpp"
#include "tests/fuzz/targets.hpp"

namespace beambroker::fuzz {
namespace {

void read_crystfel_geometry(ByteSpan input) {
    const GeometryFile file = parse_crystfel_geometry(text_of(input));
    const PanelMap map = file.placed.panels.map();
    for (const Panel& panel : file.placed.panels.list()) {
        const PixelWindow& window = panel.window;
        require(map.at(window.x, window.y) == &panel && map.at(window.right() - 1, window.bottom() - 1) == &panel,
                "a panel's pixels lead to it");
    }
    for (const PixelWindow& region : file.bad_regions)
        require(region.right() <= map.width && region.bottom() <= map.height, "a bad region is on the panels");
}

Inputs crystfel_geometries() {
    const std::string shared =
        "res = 10000 ; a remark\r\nmin_fs = 0\nmax_fs = 59\nmin_ss = 0\nmax_ss = 39\nfs = -0.01x +y\nss = -x\n"
        "corner_y = 2.5\n";
    return texts({shared + "clen = 95 mm\nphoton_energy = 12.4 keV\nmask_edge_pixels = 2\na/corner_x = 3\n"
                           "b/corner_x = 70\nb/min_ss = 40\nb/max_ss = 79\nb/coffset = 0.001\nbad_1/min_x = -9\n"
                           "bad_1/max_x = 9\nbad_1/min_y = 0\nbad_1/max_y = 20\n",
                  shared + "clen = /camera\ndim0 = %\ndim2 = ss\ndim3 = fs\ncorner_x = 0\na/dim1 = 0\nb/dim1 = 1\n"
                           "bad/min_fs = 1\nbad/max_fs = 4\nbad/min_ss = 2\nbad/max_ss = 3\nbad/panel = b\n"});
}

void read_spline(ByteSpan input) {
    const SplineFile file = parse_spline_file(text_of(input));
    require(file.width > 0 && file.height > 0, "a spline is for some pixels");
    for (const double at : {-1.0, 3.5, 1e6}) file.distortion.pixel_at(file.distortion.undistorted({at, at}));
}

Inputs splines() {
    const std::string knots = "0 0 0 0 0.1000000E+03 100 100 100\n";
    const std::string spline = "\n8 8\n" + knots + knots + "1.5E-01-2.5E-01 3 4 5 6 7 8\n1 2 3 4 5 6 7 8\n\n";
    return texts({"VALID REGION\n0 0 100 100\n\nGRID SPACING, X-PIXEL SIZE, Y-PIXEL SIZE\n2000 50 50\n\nX-DISTORTION" +
                  spline + "Y-DISTORTION" + spline});
}

/// The input is the header of half a module.
void read_sls_header(ByteSpan input) {
    static const SharedBytes words = SharedBytes::from(Bytes(jungfrau::module_pixels));
    const sls::PortMessage read = sls::read_message({{SharedBytes::from({input.begin(), input.end()}), words}});
    if (read.ends_run) return;
    require(read.words.size() == 2 * read.pixels(), "the words fill the shape");
    sls::RunLength length;
    length.note(read);
    require(length.frames().value_or(0) <= max_frames_per_series, "a run's length is within the limit");
    const Frame frame = must([&] { return sls::make_frame({}, 0, {sls::PortPart{read}}, words); });
    require(jungfrau::FrameNotes::in(frame.user_data_json).forced_gain == read.forced_gain, "a frame notes its gain");
}

Inputs sls_headers() {
    return texts({R"({"data": 0})",
                  R"({"data": 1, "shape": [1024, 256], "frameNumber": 17, "frameIndex": 2, "progress": 30.0,
"detType": 3, "completeImage": 0, "packetNumber": 60, "detSpec3": 7936, "addJsonHeader": {"a": "b"}})"});
}

void read_frame_notes(ByteSpan input) {
    std::array<float, 4> drifts_ADU{};
    jungfrau::FrameNotes::in(std::string{text_of(input)}).drifts_of_rows(true, drifts_ADU);
    for (const float drift_ADU : drifts_ADU) require(!std::isinf(drift_ADU), "a drift is finite, or not known");
}

Inputs frame_notes() {
    return texts({R"({"pedestal_drift_ADU": [1.5, -20]})", R"({"forced_gain": 2, "other_storage_cell": 3})"});
}

/// The input is repeated until it has a gain file's size.
void read_gain_file(ByteSpan input) {
    if (input.empty()) fail("it is empty");
    Bytes file{input.begin(), input.end()};
    const size_t size = jungfrau::gains * jungfrau::module_pixels * sizeof(double);
    while (file.size() < size) append(file, Bytes{file});
    file.resize(size);
    const std::vector<float> gains = jungfrau::parse_gain_file(file);
    for (const float gain : std::span{gains}.first(input.size() % gains.size()))
        require(gain != 0 && !std::isinf(gain), "a gain can be divided by");
}

Inputs gain_files() {
    const std::vector gains{41.0, -1.439, -0.1145};
    const ByteSpan bytes = bytes_of(gains);
    return {{bytes.begin(), bytes.end()}};
}

}  // namespace

Target detectors_target() {
    return {"detectors",
            {{read_crystfel_geometry, crystfel_geometries},
             {read_spline, splines},
             {read_sls_header, sls_headers},
             {read_frame_notes, frame_notes},
             {read_gain_file, gain_files}}};
}

}  // namespace beambroker::fuzz

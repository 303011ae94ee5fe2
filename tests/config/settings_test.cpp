#include "config/load.hpp"
#include "config/overrides.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/techniques.hpp"

namespace beambroker::test {
namespace {

SettingsPtr load_text(std::string_view text) {
    const Scratch scratch;
    SettingsSources sources{.declarations = all_techniques()};
    sources.files = {scratch.write("beamline.json", text)};
    return load_settings(sources);
}

std::string error_in(std::string_view text) {
    return error_of([&] { load_text(text); });
}

TEST_CASE("an empty object gives the documented defaults") {
    const SettingsPtr settings = load_text("{}");
    CHECK(settings->input.endpoints == std::vector<std::string>{"tcp://127.0.0.1:31001"});
    CHECK(settings->input.end_grace_s == 1.0);
    CHECK(settings->writer.directory == "data");
    CHECK(settings->writer.frames_per_file == std::nullopt);
    CHECK(settings->publish.results == "tcp://127.0.0.1:5601");
    CHECK(settings->publish.preview == "tcp://127.0.0.1:5602");
    CHECK(settings->status_endpoint == "tcp://127.0.0.1:5600");
    CHECK(settings->analysis.get<SharedSettings>().azint.binning.bins == 1000);
    CHECK(settings->analysis.get<SharedSettings>().azint.binning.polarization_factor == 0.99);
    CHECK(settings->analysis.get<SharedSettings>().spots.min_pixels == 3);
    CHECK(load_text(settings->json)->json == settings->json);
}

TEST_CASE("later files and assignments override earlier ones, key by key") {
    const Scratch scratch;
    SettingsSources sources{.declarations = all_techniques()};
    sources.files = {scratch.write("a.json", R"({"writer": {"directory": "a", "frames_per_file": 5, "lanes": 2}})"),
                     scratch.write("b.json", R"({"writer": {"frames_per_file": 1e2}, "publish": {"preview": null}})")};
    sources.assignments = {"writer.directory=/bare/word", R"(input.endpoints=["ipc://x"])"};
    const SettingsPtr settings = load_settings(sources);
    CHECK(settings->writer.directory == "/bare/word");
    CHECK(settings->writer.frames_per_file == 100U);
    CHECK(settings->writer.lanes == 2);
    CHECK_FALSE(settings->publish.preview);
    CHECK(settings->input.endpoints == std::vector<std::string>{"ipc://x"});
}

TEST_CASE("a wrong setting is named with its file, its key and the remedy") {
    CHECK_MENTIONS(error_in(R"({"analysis": {"spots": {"min_pixles": 2}}})"),
                   R"(beamline.json: analysis.spots.min_pixles: unknown key (did you mean "min_pixels"?))");
    CHECK_MENTIONS(error_in(R"({"bins": 2})"), "analysis.azint.bins");
    CHECK_MENTIONS(error_in(R"({"writer": {"frames_per_file": 0}})"),
                   "writer.frames_per_file: must be a whole number (at least 1");
    CHECK_MENTIONS(error_in(R"({"compute": {"device": "cuda"}})"), R"("auto" or "gpu" or "cpu")");
    CHECK_MENTIONS(error_in(R"({"geometry": {"distance_mm": 0}})"), "above 0");
    CHECK_MENTIONS(error_in(R"({"writer": 3})"), "writer: must be an object");
    CHECK_MENTIONS(error_in("{\n\"writer\": {,}}"), "line 2");
    CHECK_MENTIONS(error_in(R"({"writer": {}, "writer": {}})"), "appears twice");
    CHECK_MENTIONS(error_in(R"({"status": {"endpoint": "localhost:5600"}})"), "tcp://HOST:PORT");
    CHECK_MENTIONS(error_in(R"({"analysis": {"azint": {"q_min_inv_A": 2, "q_max_inv_A": 1}}})"), "must be below");
    CHECK_MENTIONS(error_of([] { settings_with({"writer.directory"}); }), "KEY=VALUE");
    CHECK_MENTIONS(error_of([] { settings_with({"writer.directory=" + std::string(40, '\x86')}); }), "not valid UTF-8");
    CHECK_MENTIONS(error_of([] { settings_with({"mask=" + std::string(30'000, '[')}); }), "nested more than 32");
    CHECK_MENTIONS(error_of([] { settings_with({std::string(30'000, '.') + "=1"}); }), "too many parts");
}

TEST_CASE("settings are read as editors save them") {
    CHECK(load_text("\xEF\xBB\xBF{\r\n// a note\r\n\"writer\": {\"lanes\": 7} /* another */\r\n}\r\n")->writer.lanes ==
          7);
    std::string utf16 = "\xFF\xFE";
    for (const char letter : std::string_view{R"({"writer": {"lanes": 7}})"}) utf16 += {letter, '\0'};
    CHECK(load_text(utf16)->writer.lanes == 7);
}

TEST_CASE("the example settings are valid") {
    size_t count = 0;
    for (const auto& entry : std::filesystem::directory_iterator{SOURCE_DIRECTORY "/config/examples"}) {
        CHECK(error_in(read_text_file(entry.path())).empty());
        ++count;
    }
    CHECK(count >= 2);
}

TEST_CASE("a distance in the settings replaces the stream's and leaves its beam centre") {
    SeriesHeader header = Picture{100, 80, PixelType::uint16}.header();
    apply_overrides(*settings_with({"geometry.distance_mm=321"}), header);
    CHECK(header.geometry.distance_m() == Approx(0.321));
    CHECK(header.geometry.beam_center().x == Approx(40.3));
    CHECK(header.geometry.beam_center().y == Approx(44.1));
}

TEST_CASE("a pose in the settings places the detector, and directions that are not at right angles are refused") {
    SeriesHeader header = Picture{100, 80, PixelType::uint16}.header();
    apply_overrides(
        *settings_with({"geometry.corner_mm=[148.78, -28.738, 201.344]", "geometry.fast_axis=[0, 0.866, -0.5]",
                        "geometry.slow_axis=[-2, 0, 0]", "geometry.pixel_size_mm=[0.1, 0.2]"}),
        header);
    const Vec3 position = header.geometry.position_m(1000, 100);
    CHECK(position.x == Approx(0.14878 - 0.02));
    CHECK(position.y == Approx(-0.028738 + 0.1 * std::cos(radians(30))).epsilon(1e-4));
    CHECK(position.z == Approx(0.201344 - 0.05).epsilon(1e-4));
    CHECK_MENTIONS(error_in(R"({"geometry": {"fast_axis": [1, 0, 0], "slow_axis": [1, 1, 0]}})"),
                   "not at 45.00 degrees");
    CHECK_MENTIONS(error_in(R"({"geometry": {"fast_axis": [1, 0, 0]}})"), "together");
}

TEST_CASE("a region that cannot be meant is refused with its name") {
    const auto error = [](const std::string& rois) { return error_in(R"({"analysis": {"rois": )" + rois + "}}"); };
    CHECK_MENTIONS(error(R"({"a": {"box_px": [5, 0, 5, 9]}})"), "analysis.rois.a: box_px is [x_from");
    CHECK_MENTIONS(error(R"({"a": {"circle": [1, 2, 3]}})"),
                   R"(analysis.rois.a.circle: unknown key (did you mean "circle_px")");
    CHECK_MENTIONS(error(R"({"a": {}})"), "give it a shape");
    CHECK_MENTIONS(error(R"({"a/b": {"q_inv_A": [1, 2]}})"), R"("a/b" is not a name)");
    CHECK_MENTIONS(error(R"([{"box_px": [0, 0, 5, 9]}])"), R"(must be an object, {"NAME")");
}

TEST_CASE("assignments to two keys of a region add up") {
    const SettingsPtr settings =
        settings_with({"analysis.rois.a=null", "analysis.rois.a.q_inv_A=[1,2]", "analysis.rois.a.azimuth_deg=[0,9]"});
    CHECK(settings->analysis.get<SharedSettings>().rois.at("a") ==
          Region{.q_inv_A = {{1, 2}}, .azimuth_deg = {{0, 9}}});
}

TEST_CASE("series with the same masks share the merged one, and runs fit only the size that they are for") {
    const SettingsPtr settings = settings_with({"mask.runs=[[1, 2, 3]]", "mask.runs_size_px=[10, 8]"});
    const auto mask_after = [&](uint32_t own_value, MergedMaskPtr& last) {
        SeriesHeader header = Picture{10, 8, PixelType::uint16}.header();
        header.channels[0].mask = share(std::vector<uint32_t>(80, own_value));
        last = merge_mask(*settings, header, last);
        return header.channels[0].mask;
    };
    MergedMaskPtr last;
    const auto first = mask_after(0, last);
    CHECK(mask_after(0, last) == first);
    CHECK(mask_after(2, last)->at(12) == 258);
    CHECK_MENTIONS(misfit(*settings, 10, 9).value_or(""), "they are for 10 x 8 pixels");
}

TEST_CASE("a change replaces or removes regions whole, and reads only the files that it names") {
    int reads = 0;
    const SettingsSources sources{
        .assignments = {R"(mask.files=["m"])",
                        R"(analysis.rois={"a": {"box_px": [0, 0, 5, 9]}, "b": {"q_inv_A": [1, 2]}})"},
        .read_map = [&](const std::string& source) { return PixelMap{source, 1, 1, {static_cast<float>(++reads)}}; },
        .declarations = all_techniques()};
    const SettingsPtr first = load_settings(sources);
    const SettingsPtr second =
        change_settings(sources, *first, changes_in({"analysis.rois.a.circle_px=[1,2,3]", "analysis.rois.b=null"}));
    CHECK(second->version == 2);
    CHECK(second->analysis.get<SharedSettings>().rois ==
          std::map<std::string, Region>{{"a", {.circle_px = {{1, 2, 3}}}}});
    CHECK(second->mask.files == first->mask.files);
    CHECK(change_settings(sources, *second, R"({"mask": {"files": ["m"]}})")->mask.files[0]->values[0] == 2);
    CHECK(change_settings(sources, *second, R"({"analysis": {"rois": null}})")
              ->analysis.get<SharedSettings>()
              .rois.empty());
    CHECK(reload_settings(sources, *second)->analysis.get<SharedSettings>().rois ==
          first->analysis.get<SharedSettings>().rois);
    CHECK_MENTIONS(error_of([&] { change_settings(sources, *first, R"({"writer": {"lanes": 9}})"); }),
                   "writer.lanes: only a restart");
}

TEST_CASE("a PONI file that cannot be used is refused with the cause") {
    const Scratch scratch;
    const auto error = [&](std::string_view text) {
        return error_of([&] { read_poni(scratch.write("a.poni", text)); });
    };
    const std::string rest = "poni1: 0.1\r\nPONI2: 0.1\r\nRot1: 0\r\nRot2: 0\r\nRot3: 0\r\n";
    CHECK(error(rest + "Distance: 0.2").empty());
    CHECK_MENTIONS(error(rest), "Distance");
    CHECK_MENTIONS(error(rest + "Distance: 0,2"), "\"0,2\" is not a number");
    CHECK_MENTIONS(error(rest + "Distance: 0.2\nSplineFile: /a/b.spline"), "there is no file /a/b.spline");
}

}  // namespace
}  // namespace beambroker::test

#include <numeric>

#include "hdf5/reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/writer/crystal_samples.hpp"

namespace beambroker::test {
namespace {

template <class T>
std::vector<T> read(const Path& path, const std::string& dataset) {
    const h5::Lock lock;
    return h5::Reader{path}.values<T>("/entry/" + dataset);
}

LayoutPtr integrating_layout() {
    return layout_of({count_column("reflections_integrated")});
}

TEST_CASE("a still's reflections are rows of an NXreflections group") {
    const Scratch scratch;
    const Path path = scratch.path() / "r.h5";
    const LayoutPtr layout = integrating_layout();
    ResultsFile file{path, {}, *layout, 1};
    Reflection reflection = reflection_numbered(7);
    reflection.crystal = 1;
    file.add(result_of(0, layout, {int64_t{1}}, {reflection}));
    CHECK(std::ranges::count(file.close(1, {}), "reflections") == 1);

    const auto [name, value] =
        GENERATE(table<std::string, double>({{"h", 7},
                                             {"k", -2},
                                             {"l", 3},
                                             {"id", 1},
                                             {"d", 2.5},
                                             {"int_sum", 1000},
                                             {"int_sum_var", 1600},
                                             {"int_prf", 990},
                                             {"int_prf_var", 900},
                                             {"background_mean", 1.5},
                                             {"partiality", 1},
                                             {"lorentz", 8},
                                             {"polarization", 0.5},
                                             {"lp", 0.25},
                                             {"predicted_px_x", 100.25},
                                             {"predicted_px_y", 200.75},
                                             {"predicted_frame", 5.5},
                                             {"first_frame", 4},
                                             {"last_frame", 6},
                                             {"flags", Reflection::predicted | Reflection::integrated}}));
    CHECK(read<double>(path, "reflections/" + name) == std::vector{value});
    const h5::Lock lock;
    const h5::Reader reader{path};
    CHECK(reader.text_attribute("/entry/reflections", "NX_class") == "NXreflections");
    CHECK_FALSE(reader.text_attribute("/entry/reflections/" + name, "description").empty());
}

TEST_CASE("the table of reflections is there, though empty, exactly if the series integrates") {
    const bool integrates = GENERATE(false, true);
    const Scratch scratch;
    const Path path = scratch.path() / "r.h5";
    ResultsFile{path, {}, *(integrates ? integrating_layout() : layout_of({})), 1}.close(1, {});
    const h5::Lock lock;
    CHECK(h5::Reader{path}.exists("/entry/reflections/h") == integrates);
    CHECK(read<int32_t>(path, "reflections/h").empty());
}

TEST_CASE("a rotation series lists its sums, across chunks, and none of its frames' parts") {
    const Scratch scratch;
    const Path path = scratch.path() / "r.h5";
    const LayoutPtr layout = integrating_layout();
    ResultsFile file{path, {}, *layout, 1, Motion::rotation};
    file.add(result_of(0, layout, {int64_t{1}}, {reflection_numbered(-1)}));
    std::vector<Reflection> sums;
    sums.reserve(20000);
    for (int32_t number = 0; number < 20000; ++number) sums.push_back(reflection_numbered(number));
    file.add(std::span{sums}.first(3));
    file.add(std::span{sums}.subspan(3));
    file.close(1, {});

    std::vector<Reflection> found;
    read_reflections(path, [&](auto batch) { found.insert(found.end(), batch.begin(), batch.end()); });
    CHECK((found == sums));

    SECTION("and a file without fitted profiles gives the sums for them") {
        {
            const h5::Lock lock;
            const h5::Id stored{H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT), "open"};
            for (const char* field : {"/entry/reflections/int_prf", "/entry/reflections/int_prf_var"})
                REQUIRE(H5Ldelete(stored, field, H5P_DEFAULT) >= 0);
        }
        found.clear();
        read_reflections(path, [&](auto batch) { found.insert(found.end(), batch.begin(), batch.end()); });
        REQUIRE(found.size() == sums.size());
        CHECK((found.back().fitted == 1000 && found.back().fitted_variance == 1600));
    }
}

TEST_CASE("a frame's later result replaces all of its earlier one, in the same batch or another") {
    const uint64_t frames_between = GENERATE(1U, 500U, 1020U, 3000U);
    const Scratch scratch;
    const Path path = scratch.path() / "r.h5";
    const LayoutPtr before = layout_of({list_column("list"), count_column("dropped")});
    const LayoutPtr after = layout_of({list_column("list")}, 2);
    ResultsFile file{path, {}, *before, 4000, Motion::rotation};
    const auto add_first = [&](uint64_t id) {
        file.add(result_of(id, before, {std::vector<float>{1, 1, 1}, int64_t{9}}));
    };
    const uint64_t frames = 3 + frames_between;
    for (uint64_t id = 0; id < frames; ++id) add_first(id);
    file.add(result_of(0, after, {std::vector<float>{2}}));
    file.add(std::make_shared<const FrameResult>(FrameResult{.frame_id = 1, .outcome = Outcome::failed}));
    // This one's earlier result may still be held back, when the batch before it is written.
    file.add(result_of(frames - 1, after, {std::vector<float>{3, 3}}));
    file.close(frames, {});

    std::vector<float> lists(3 * frames, 1);
    std::ranges::copy(std::array{2.F, 0.F, 0.F, 0.F, 0.F, 0.F}, lists.begin());
    std::ranges::copy(std::array{3.F, 3.F, 0.F}, lists.end() - 3);
    std::vector<int32_t> dropped(frames, 9);
    dropped[0] = dropped[1] = dropped.back() = -1;
    std::vector<int32_t> outcomes(frames, 0);
    outcomes[1] = 4;
    CHECK((read<float>(path, "MX/list") == lists));
    CHECK((read<int32_t>(path, "MX/dropped") == dropped));
    CHECK((read<int32_t>(path, "image/outcome") == outcomes));
}

TEST_CASE("lists of any length lie in their rows, however the batches fall") {
    const Scratch scratch;
    const Path path = scratch.path() / "r.h5";
    const LayoutPtr layout = layout_of({list_column("list")});
    constexpr size_t frames = 43;
    constexpr size_t longest = 700;
    ResultsFile file{path, {}, *layout, frames};
    std::vector<float> expected(frames * longest);
    for (size_t turn = 0; turn < frames; ++turn) {
        const size_t id = turn < 20 ? turn + 6 : turn < 26 ? turn - 20 : turn;
        std::vector<float> list(id == 30 ? longest : id / 4 == 3 ? 0 : id * 128 % 640);
        std::iota(list.begin(), list.end(), static_cast<float>(1000 * id + 1));
        std::ranges::copy(list, &expected[id * longest]);
        file.add(result_of(id, layout, {list}));
        if (turn % 15 == 14) file.write_batch();
    }
    file.close(frames, {});
    CHECK((read<float>(path, "MX/list") == expected));
}

TEST_CASE("one frame given again and again keeps its last result") {
    const Scratch scratch;
    const Path path = scratch.path() / "r.h5";
    const LayoutPtr layout = layout_of({count_column("turn")});
    ResultsFile file{path, {}, *layout, 1, Motion::rotation};
    for (int64_t turn = 0; turn <= 2500; ++turn) file.add(result_of(0, layout, {turn}));
    file.close(1, {});
    CHECK(read<int32_t>(path, "MX/turn") == std::vector{2500});
}

}  // namespace
}  // namespace beambroker::test

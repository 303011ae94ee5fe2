#include <random>

#include "analysis/scattering/profile.hpp"
#include "input/curves/curve_file.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace saxs;

TEST_CASE("a table gives the same curve however it was typed") {
    const std::string text =
        GENERATE(as<std::string>{}, "0.01 5.5 0.5\n0.02 4 0.25\n0.03 -1 2\n",
                 "Lysozyme, 5 mg/ml at 0.1 nm\r\n3\r\n  1.0D-02\t5.5\t.5\r\n\r\n2e-2 4 0.25 # noisy\r\n# half "
                 "way\r\n+0.03 \u22121 2\r\ncreator: me\r\n",
                 "q;I;error\n0,01;5,5;0,5\n0,02;4;0,25\n;;\n0,03;-1;2\n", "0,01\t5,5\t0,5\n0,02\t4\t0,25\n0,03\t-1\t2",
                 "\"q\",\"I(q)\",\"sigma\"\n\"0,01\",\"5,5\",\"0,5\"\n\"0,02\",\"4\",\"0,25\"\n\"0,03\",\"-1\",\"2\"\n",
                 "0.01, 5.5, 0.5,\n0.02, 4, 0.25,\n0.03, -1, 2,\nnan, nan, nan,\n",
                 ",Error,dQ,Intensity,Q\n0,0.5,9,5.5,0.01\n1,0.25,9,4,0.02\n2,2,9,-1,0.03\n",
                 "# q (nm^-1)  I (1/cm)  err\n0.1 5.5 0.5\n0.2 4 0.25\n0.3 -1 2\n",
                 "q_nm\u207B\u00B9|I|dI\n0.1|5.5|0.5\n0.2|4|0.25\n0.3|-1|2\n",
                 "# q in 1/nm\n# well A-1, from the Qx-Qy map\n0.1 5.5 0.5\n0.2 4 0.25\n0.3 -1 2\n",
                 "q,err,I,Remarks\n1/nanometer,1/cm,1/cm,\n0.1,0.5,5.5,\n0.2,0.25,4,a bubble\n0.3,2,-1,ok\n",
                 "q I err\n0.1 5.5 0.5\n0.2 4 0.25\n0.3 -1 2\nUnits: q/nm\n",
                 "once in 1/nm\nQ [1/\u00C5] I dI dQ\n0.01 5.5 0.5 1\n0.02 4 0.25 1\n0.03 -1 2 1\n");
    CAPTURE(text);
    const Curve curve = parse_curve_table(text).curve;
    REQUIRE(curve.size() == 3);
    for (size_t i = 0; i < 3; ++i) CHECK(curve.qx[i] == Approx(0.01 * static_cast<double>(i + 1)).epsilon(1e-12));
    CHECK(curve.intensity == std::vector{5.5, 4.0, -1.0});
    CHECK(curve.error == std::vector{0.5, 0.25, 2.0});
}

TEST_CASE("a table that is spoilt or ambiguous is refused, with its line") {
    const auto refusal = [](const std::string& text) { return error_of([&] { parse_curve_table(text); }); };
    const std::string rows = "0.01 5 1\n0.02 4 1\n0.03 3 1\n0.04 2 1\n0.05 1 1\n";
    CHECK_MENTIONS(refusal(""), "no rows");
    CHECK_MENTIONS(refusal("only words\n1\n2\n"), "no rows");
    CHECK_MENTIONS(refusal(rows + "0.06 1\n"), "line 6: \"0.06 1\" has 2 fields");
    CHECK_MENTIONS(refusal("0.005 six 1\n" + rows), "line 1");
    CHECK_MENTIONS(refusal(rows + "0.06 1O 1\n0.07 1 1\n"), "line 6");
    CHECK_MENTIONS(refusal(rows + "second run\n" + rows), "line 6: \"second run\" is not a row");
    CHECK_MENTIONS(refusal(rows + "2.5 1 1\n"), "--q-unit");
    CHECK_MENTIONS(refusal("q in 1/nm or 1/A\n" + rows), "it names both");
    CHECK_MENTIONS(refusal("q in 1/A\nonce it was nm^-1\n" + rows), "another unit");
    CHECK_MENTIONS(refusal("2th_deg I sigma\n" + rows), "an angle");
    CHECK_MENTIONS(refusal("about 0.005,6.5,1.5\n0.01,5,1\n0.02,4,1\n"), "line 1");
    CHECK(parse_curve_table(rows + "2.5 1 1\n", {.q_unit_inv_A = 0.1}).curve.qx.back() == 0.25);
}

TEST_CASE("a pattern is told from a curve with its resolution") {
    CHECK(parse_curve_table("0.01 5 1 0.001\n0.02 4 1 0.001\n").pattern.size() == 0);
    for (const char* text :
         {"Qx Qy I err\n0.01 0.03 5 1\n0.02 0.04 4 1\n", "-0.01 0.03 5 1\n-0.02 0.04 4 1\n0.03 0 3 1\n"}) {
        const Curve pattern = parse_curve_table(text).pattern;
        REQUIRE(pattern.size() > 1);
        CHECK((pattern.qy[1] == 0.04 && pattern.intensity[1] == 4 && pattern.error[1] == 1));
    }
}

constexpr size_t curve_bins = 400;

/// The counts of a bin are `level` times the divisor, and `excess` more as a share in the first 25.
Profile counted(double level, double divisor, std::mt19937& random, double excess = 0) {
    Profile profile{.divisor = divisor};
    for (size_t bin = 0; bin < curve_bins; ++bin) {
        const double counts = std::poisson_distribution{level * divisor * (bin < 25 ? 1 + excess : 1)}(random);
        profile.intensity.push_back(counts / divisor);
        profile.variance.push_back(counts / (divisor * divisor));
    }
    return profile;
}

TEST_CASE("frames that differ only by noise are rejected about as often as is set, and the average has no bias") {
    std::mt19937 random{1};
    const double level = GENERATE(0.5, 1000.0);
    double rejected = 0, sum = 0, pulls = 0;
    constexpr int series = 150;
    for (int trial = 0; trial < series; ++trial) {
        Average average{{.test = AverageTest::both, .significance = 0.05, .intensity_tolerance = 0.005}, 0, curve_bins};
        for (int frame = 0; frame < 5; ++frame)
            rejected += average.offer(counted(level, 1 + 0.02 * frame, random)).accepted ? 0 : 1;
        const Profile mean = average.mean();
        for (size_t bin = 0; bin < curve_bins; ++bin) {
            sum += mean.intensity[bin];
            pulls += std::pow(mean.intensity[bin] - level, 2) - mean.variance[bin];
        }
    }
    CHECK(rejected / (4 * series) < 0.08);
    CHECK((level < 1 || rejected / (4 * series) > 0.015));
    CHECK(sum / (series * curve_bins) == Approx(level).epsilon(0.01));
    CHECK(std::abs(pulls / (series * curve_bins)) < 0.03 * level / 5);
}

TEST_CASE(
    "a rise at low q is caught by the runs where chi-squared misses it, and a monitor's small error is let pass") {
    std::mt19937 random{2};
    const Profile first = counted(1e4, 1, random);
    const Profile damaged = counted(1e4, 1, random, 0.025);
    const auto accepts = [&](const AverageSettings& settings, const Profile& one, const Profile& other) {
        Average average{settings, 0, curve_bins};
        average.offer(one);
        return average.offer(other).accepted;
    };
    CHECK_FALSE(accepts({.test = AverageTest::runs, .significance = 0.001, .intensity_tolerance = 0}, first, damaged));
    CHECK(accepts({.test = AverageTest::chi2, .significance = 1e-5, .intensity_tolerance = 0}, first, damaged));
    CHECK(accepts({.test = AverageTest::none, .significance = 0.001, .intensity_tolerance = 0}, first,
                  counted(5, 1, random)));

    const Profile bright = counted(1e6, 1, random);
    CHECK(accepts({.test = AverageTest::both, .significance = 0.001, .intensity_tolerance = 0.005}, bright,
                  counted(1.004e6, 1, random)));
    CHECK_FALSE(accepts({.test = AverageTest::both, .significance = 0.001, .intensity_tolerance = 0.005}, bright,
                        counted(1.01e6, 1, random)));
}

}  // namespace
}  // namespace beambroker::test

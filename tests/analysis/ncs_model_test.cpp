#include <numeric>

#include "analysis/scmos/ncs_simd.hpp"
#include "tests/analysis/ncs_scene.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace ncs;
using enum MaskKind;
using ncs_reference::Cost;
using ncs_reference::Numbers;

/// The cost of one tile is `likelihood` + alpha * `noise`.
struct NcsTerms {
    double likelihood = 0;
    double noise = 0;
    std::vector<float> likelihood_gradient;
    std::vector<float> noise_gradient;
};

/// With the model's mask, and by the CPU solver's own arithmetic. Each array is one tile, in electrons.
NcsTerms terms_of(const ncs::Model& model, std::span<const float> signal, std::span<const float> gamma,
                  std::span<const float> estimate) {
    const ncs::Workspace space{model};
    const size_t pixels = model.penalty().size();
    const auto place_of = [&](size_t pixel) { return pixel / space.side * space.pitch + pixel % space.side; };
    for (const auto& [square, values] : {std::pair{ncs::Workspace::signal, signal},
                                         {ncs::Workspace::gamma, gamma},
                                         {ncs::Workspace::estimate, estimate}}) {
        for (size_t i = 0; i < pixels; ++i) space.at(square)[place_of(i)] = values[i];
    }
    find_gradients(space);
    NcsTerms terms;
    for (size_t i = 0; i < pixels; ++i) {
        const double value = estimate[i];
        const double weight = double{signal[i]} + gamma[i];
        terms.likelihood_gradient.push_back(space.at(ncs::Workspace::work)[place_of(i)]);
        terms.noise_gradient.push_back(space.at(ncs::Workspace::pull)[place_of(i)]);
        terms.likelihood += value - weight * std::log(std::max<double>(value + gamma[i], least_signal));
        terms.noise += value * terms.noise_gradient.back() / 2;
    }
    return terms;
}

TEST_CASE("both terms match their formulas, and their gradients finite differences", "[ncs]") {
    Options small = optics(adjustable);
    small.tile_px = 10;
    for (const Options& options : {optics(gaussian), optics(), optics(noise_only), small, lopsided(6), lopsided(16)}) {
        CAPTURE(options.mask, options.tile_px);
        std::mt19937 random{1};
        const auto between = [&](float low, float high) {
            std::vector<float> values(size_t{options.tile_px} * options.tile_px);
            for (float& value : values) value = std::uniform_real_distribution{low, high}(random);
            return values;
        };
        const auto signal = between(10, 20);
        const auto gamma = between(2, 4);
        const auto estimate = between(5, 25);
        const Model model{{{1, 1}, options}};
        const NcsTerms terms = terms_of(model, signal, gamma, estimate);

        const Cost cost{options};
        const ncs_reference::Tile tile{{signal.begin(), signal.end()}, {gamma.begin(), gamma.end()}};
        const Numbers centre{estimate.begin(), estimate.end()};
        CHECK(terms.likelihood == Approx(Cost::likelihood(tile, centre)).epsilon(1e-12));
        CHECK(terms.noise == Approx(cost.noise(centre)).epsilon(1e-5));
        for (size_t i = 0; i < centre.size(); i += options.tile_px + 3) {
            Numbers above = centre;
            Numbers below = centre;
            above[i] += 1e-3;
            below[i] -= 1e-3;
            const double likelihood = (Cost::likelihood(tile, above) - Cost::likelihood(tile, below)) / 2e-3;
            CHECK(terms.likelihood_gradient[i] == Approx(likelihood).margin(1e-6));
            CHECK(terms.noise_gradient[i] == Approx((cost.noise(above) - cost.noise(below)) / 2e-3).margin(2e-5));
        }
    }
}

TEST_CASE("a converged tile's gradient, in double precision, meets the published stopping rule", "[ncs]") {
    const auto spot = [](double x, double y) {
        return 1 + 1000 * std::exp(-std::pow(std::hypot(x - 9, y - 6), 2) / 4);
    };
    const auto gamma = [](double x, double y) { return x == y ? 300 : 1; };
    for (const NcsScene& scene : {NcsScene::uniform(14, 14), NcsScene::simulate(14, 14, spot, gamma)}) {
        for (Options options : {optics(gaussian, 0.1), optics()}) {
            for (const double tolerance : {1e-4, 1e-5}) {
                options.tolerance = tolerance;
                // The rule takes in the rim, which only the CPU's working memory shows.
                const ModelPtr model = scene.model(options);
                const Workspace space{*model};
                std::vector<float> electrons(scene.adu.size());
                TileReport report;
                correct_tiles(space, model->tiling(), model->tables(), scene.adu.data(), electrons.data(), &report);
                const Numbers estimate{space.at(Workspace::estimate), space.at(Workspace::estimate) + 256};
                const Numbers gradient = Cost{options}.gradient(scene.tile(0, 0, 16), estimate);
                const auto norm = [](const Numbers& of) {
                    return std::sqrt(std::inner_product(of.begin(), of.end(), of.begin(), 0.0));
                };
                CHECK(report.status == Status::converged);
                CHECK(norm(gradient) <= tolerance * norm(estimate));
            }
        }
    }
}

TEST_CASE("one number serves for a map, and low gains are raised", "[ncs]") {
    Options options = optics(otf_weighted, 0);
    const auto electrons = [&](const PerPixel& gain) {
        const auto model = std::make_shared<const Model>(Model::Key{{3, 2, 100.0, gain, 4.0}, options});
        return corrected(model, std::vector<float>{112, 112, 112, 112, 112, 90}).electrons;
    };
    const auto check = [](const std::vector<float>& found, const std::vector<float>& expected) {
        for (size_t i = 0; i < expected.size(); ++i) CHECK(found[i] == Approx(expected[i]).margin(1e-3));
    };
    check(electrons(0.25), {48, 48, 48, 48, 48, 0});
    const PixelMapPtr gains = map_of(3, 2, {4, -3, 0.5, 4, 6, 4});
    check(electrons(gains), {3, 6, 6, 3, 2, 0});
    options.min_gain = 1;
    check(electrons(gains), {3, 12, 12, 3, 2, 0});
}

TEST_CASE("a model leaves masked pixels out, and says so if none remains", "[ncs]") {
    const auto key_with = [](const std::vector<uint32_t>& mask) {
        return Model::Key{{2, 1, 100.0}, optics(), std::make_shared<const std::vector<uint32_t>>(mask)};
    };
    const Model model{key_with({0, 1})};
    CHECK(model.tables().offset[0] == 100);
    CHECK(std::isnan(model.tables().offset[1]));
    CHECK_MENTIONS(error_of([&] { const Model blind{key_with({1, 1})}; }), "the mask covers every pixel");
}

TEST_CASE("a model of a camera refuses what cannot work, and says why", "[ncs]") {
    const auto refusal = [](const std::function<void(Camera&, Options&)>& change) {
        Model::Key key{{3, 2}, optics()};
        change(key.camera, key.options);
        return error_of([&] { const Model model{key}; });
    };
    const auto of_options = [&](auto Options::* member, auto value, MaskKind mask = otf_weighted) {
        return refusal([&](Camera&, Options& options) {
            options.mask = mask;
            options.*member = value;
        });
    };
    const auto of_camera = [&](auto Camera::* member, auto value) {
        return refusal([&](Camera& camera, Options&) { camera.*member = value; });
    };
    const auto of_mask = [&](uint32_t side, float value) {
        return of_options(&Options::custom_mask, map_of(side, side, std::vector(size_t{side} * side, value)), custom);
    };
    const double nan = std::nan("");
    const std::vector<std::pair<std::string, const char*>> refusals{
        {of_options(&Options::tile_px, 15U), "must be even"},
        {of_options(&Options::tile_px, 2U), "from 4 to 1024, not 2"},
        {of_options(&Options::alpha, -1.0), "alpha must be"},
        {of_options(&Options::alpha, nan), "alpha must be"},
        {of_options(&Options::tolerance, 0.0), "the tolerance"},
        {of_options(&Options::max_iterations, 70000U), "iterations must be from 1 to 65535"},
        {of_options(&Options::min_gain, 0.0), "floor on the gain"},
        {of_options(&Options::wavelength_um, 0.0), "positive wavelength"},
        {of_options(&Options::pixel_um, 0.2, noise_only), "0 everywhere: pixels of 0.2 µm"},
        {of_options(&Options::adjustable_start, 9.0, adjustable), "start must be"},
        {of_options(&Options::adjustable_height, 0.0, adjustable), "height must be"},
        {of_options(&Options::mask, custom), "none is given"},
        {of_mask(8, 1), "made.h5 is 8 x 8, but a tile is 16 x 16"},
        {of_mask(16, 0), "made.h5 is 0 everywhere"},
        {of_mask(16, 255), "has 255 at row 0, column 0"},
        {of_camera(&Camera::width, 0U), "0 x 2 pixels"},
        {of_camera(&Camera::offset, nan), "offset must be finite"},
        {of_camera(&Camera::offset, PixelMapPtr{}), "none is given"},
        {of_camera(&Camera::gain, 0.0), "gain must be positive"},
        {of_camera(&Camera::gain, map_of(2, 3, std::vector(6, 1.0F))), "is 2 x 3, but the frames are 3 x 2"},
        {of_camera(&Camera::gain, map_of(3, 2, std::vector(6, NAN))), "no finite value"},
        {of_camera(&Camera::variance, -1.0), "must not be negative"},
        {of_camera(&Camera::variance, map_of(3, 2, {1, 1, 1, 1, -2, 1})), "negative at row 1, column 1"}};
    for (const auto& [message, part] : refusals) CHECK_MENTIONS(message, part);
    CHECK(of_mask(16, 1).empty());
    const auto model = std::make_shared<const Model>(Model::Key{{3, 2}, optics()});
    CHECK_MENTIONS(error_of([&] { corrected(model, std::vector<float>(5)); }), "5 pixels, but the camera has 3 x 2");
}

}  // namespace
}  // namespace beambroker::test

#include <array>
#include <complex>
#include <optional>

#include "analysis/crystallography/index/search.hpp"
#include "gpu/fft/fft.hpp"

namespace beambroker::indexing {
namespace {

class CpuSearch final : public Search {
public:
    std::span<const ShellPeak> shells(const ShellRequest& request, Fineness fineness) override {
        const Directions& directions = Directions::of(fineness);
        const size_t tiles = directions.size() / Directions::tile;
        shell_peaks_.resize(request.shell_count * tiles);
        std::array<int16_t, size_t{3} * most_searched_spots> spots{};
        for (size_t i = 0; i < request.shell_count; ++i) {
            const auto [length_A, count] = request.shells[i];
            const std::span used = std::span{spots}.first(size_t{3} * count);
            for (size_t at = 0; at < used.size(); ++at) {
                used[at] = static_cast<int16_t>(ShellRequest::quantise(request.spots[at / 3][at % 3], length_A));
            }
            score_tiles(directions, used, &shell_peaks_[i * tiles]);
        }
        return shell_peaks_;
    }

    std::span<const SpectrumPeak> spectra(const SpectrumRequest& request, Fineness fineness) override {
        if (!plan_) {
            plan_.emplace(fft::Spec{.shape = {Directions::patch, SpectrumRequest::bins}, .axes = {1}});
            histograms_.resize(plan_->layout().signal_size);
            spectra_.resize(plan_->layout().spectrum_size);
        }
        const Directions& directions = Directions::of(fineness);
        spectrum_peaks_.clear();
        for (uint32_t first = 0; first < directions.size(); first += Directions::patch) {
            project(request, directions, first);
            plan_->forward(histograms_.data(), spectra_.data());
            spectrum_peaks_.push_back(strongest(request, directions, first));
        }
        return spectrum_peaks_;
    }

private:
    void project(const SpectrumRequest& request, const Directions& directions, uint32_t first) {
        std::ranges::fill(histograms_, 0);
        std::array<uint32_t, Directions::patch> bins{};
        for (uint32_t spot = 0; spot < request.spot_count; ++spot) {
            for (size_t i = 0; i < bins.size(); ++i) {
                bins[i] = SpectrumRequest::bin_of(request.spots[spot], directions.x[first + i], directions.y[first + i],
                                                  directions.z[first + i]);
            }
            for (size_t i = 0; i < bins.size(); ++i) histograms_[i * SpectrumRequest::bins + bins[i]] += 1;
        }
    }

    SpectrumPeak strongest(const SpectrumRequest& request, const Directions& directions, uint32_t first) const {
        SpectrumPeak best{};
        float to_beat = -1;
        for (uint32_t i = 0; i < Directions::patch; ++i) {
            const std::complex<float>* spectrum = &spectra_[size_t{i} * SpectrumRequest::frequencies];
            const uint32_t from =
                request.first_frequency(directions.x[first + i], directions.y[first + i], directions.z[first + i]);
            for (uint32_t k = from; k <= request.last_frequency; ++k) {
                const float power = spectrum[k].real() * spectrum[k].real() + spectrum[k].imag() * spectrum[k].imag();
                if (power <= to_beat) continue;
                to_beat = power;
                best.bits = std::max(best.bits, SpectrumPeak::of(power, i, k).bits);
            }
        }
        return best;
    }

    std::vector<ShellPeak> shell_peaks_;
    std::vector<SpectrumPeak> spectrum_peaks_;
    std::optional<fft::Plan> plan_;
    std::vector<float> histograms_;
    std::vector<std::complex<float>> spectra_;
};

}  // namespace

std::unique_ptr<Search> make_cpu_search() {
    return std::make_unique<CpuSearch>();
}

}  // namespace beambroker::indexing

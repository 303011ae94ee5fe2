#include <algorithm>

#include "analysis/azint/azint.hpp"

namespace beambroker {
namespace {

using namespace azint;

/// Calls `visit(pixel, cell, value)` for each valid pixel that has a cell, and `lose(pixel, cell)` for the invalid.
template <class Visit, class Lose>
void for_binned_pixels(const Image image, const uint16_t* cell_of, const Visit& visit, const Lose& lose) {
    with_pixel_bits(image.type, [&]<class Bits>(Bits) {
        const Bits* pixels = image.as<Bits>();
        const PixelRange range = image.range;
        for (uint32_t pixel = 0, count = image.pixel_count(); pixel < count; ++pixel) {
            const uint32_t cell = cell_of[pixel];
            if (cell == no_cell) continue;
            if (range.contains(pixels[pixel])) [[likely]] {
                visit(pixel, cell, range.value(pixels[pixel]));
            } else {
                lose(pixel, cell);
            }
        }
    });
}

struct Steps {
    Refinement memory;
    Image image;

    void measure(bool first) const {
        for (uint32_t group = 0; group < memory.groups; ++group) memory.measure(group, first);
    }

    void measure_scatter() const {
        const uint32_t cells = memory.tables.cells;
        std::fill_n(memory.scatter, scatter_words * cells, 0);
        for_valid_pixels([&](uint32_t pixel, uint32_t cell, int64_t value) {
            memory.add_scatter(pixel, cell, value,
                               [&](uint32_t word, uint32_t part) { memory.scatter[word * cells + cell] += part; });
        });
        for (uint32_t group = 0; group < memory.groups; ++group) memory.take_scatter(group);
    }

    void discard(double sigmas) const {
        for (uint32_t group = 0; group < memory.groups; ++group) memory.narrow(group, sigmas);
        for_valid_pixels([&](uint32_t pixel, uint32_t cell, int64_t value) {
            memory.discard(pixel, cell, value,
                           [&](Sum which, uint64_t part) { memory.sums[which * memory.tables.cells + cell] += part; });
        });
    }

    template <class Visit>
    void for_valid_pixels(const Visit& visit) const {
        for_binned_pixels(image, memory.tables.cell, visit, [](uint32_t /*pixel*/, uint32_t /*cell*/) {});
    }
};

class CpuEngine final : public Engine {
public:
    explicit CpuEngine(const AzintStage& stage)
        : stage_{stage},
          tables_{stage.map().on_host()},
          clipper_{stage.clipper()},
          sums_(size_t{sum_count} * tables_.cells),
          small_(size_t{Histogram::exact_levels} * tables_.cells),
          scatter_(size_t{scatter_words} * tables_.cells),
          backgrounds_(tables_.bins),
          thresholds_(tables_.cells) {
        for (const AzintStage::Profile& profile : stage.profiles()) {
            states_.emplace_back(profile.refinement ? profile.groups : 0);
        }
    }

    void run(FrameWork& work) override {
        const Histogram histogram{work.image.range};
        add_up(work.image, histogram);
        if (clipper_ != nullptr) work.thresholds = clip_rings(histogram);
        for (size_t i = 0; i < states_.size(); ++i) {
            const AzintStage::Profile& profile = stage_.profiles()[i];
            if (!profile.refinement) continue;
            kept_sums_ = sums_;
            refine(*profile.refinement,
                   Steps{{tables_, profile.groups, kept_sums_.data(), scatter_.data(), states_[i].data()}, work.image});
        }
    }

    void collect(FrameWork& work) override {
        stage_.report({sums_, {states_.begin(), states_.end()}, backgrounds_}, work);
    }

private:
    /// Nearly all values are small, and cost one increment; their sums are worked out afterwards.
    void add_up(const Image& image, const Histogram& histogram) {
        std::ranges::fill(sums_, 0);
        std::ranges::fill(small_, 0);
        histograms_.assign(clipper_ != nullptr ? size_t{histogram.words()} * tables_.bins : 0, 0);
        const auto sum = [&](Sum which, uint32_t cell) -> uint64_t& { return sums_[which * tables_.cells + cell]; };
        const auto ring_of = [&](uint32_t cell) {
            return histograms_.data() + size_t{cell < tables_.bins ? cell : cell % tables_.bins} * histogram.words();
        };
        const auto add_large = [&](uint32_t cell, int64_t value) {
            sum(value < 0 ? negative_counts : positive_counts, cell) += static_cast<uint64_t>(std::abs(value));
            if (clipper_ == nullptr) return;
            Histogram::count(value, [ring = ring_of(cell)](uint32_t word, uint32_t part) { ring[word] += part; });
        };
        for_binned_pixels(
            image, tables_.cell,
            [&, small = small_.data()](uint32_t /*pixel*/, uint32_t cell, int64_t value) {
                if (static_cast<uint64_t>(value) < Histogram::exact_levels) [[likely]] {
                    ++small[int64_t{cell} * Histogram::exact_levels + value];
                } else {
                    add_large(cell, value);
                }
            },
            [&](uint32_t pixel, uint32_t cell) {
                tables_.lose(pixel, [&](Sum which, uint32_t part) { sum(which, cell) += part; });
            });
        for (uint32_t cell = 0; cell < tables_.cells; ++cell) {
            for (uint32_t value = 1; value < Histogram::exact_levels; ++value) {
                const uint64_t pixels = small_[cell * Histogram::exact_levels + value];
                sum(positive_counts, cell) += pixels * value;
                if (clipper_ != nullptr) ring_of(cell)[value] += pixels;
            }
        }
    }

    RingThresholds clip_rings(const Histogram& histogram) {
        lowest_inverted_ = 0;
        for (uint32_t bin = 0; bin < tables_.bins; ++bin) {
            const uint64_t* ring = histograms_.data() + size_t{bin} * histogram.words();
            const auto split = [&](uint32_t cut) {
                RawSums total{};
                for (uint32_t level = 1; level < histogram.levels(); ++level) {
                    total = total + Histogram::sums_of(ring, level).split_at(cut);
                }
                return total;
            };
            backgrounds_[bin] = clipper_->clip(moments_of(tables_, sums_.data(), bin, tables_.bins).pixels, split);
            const uint32_t threshold = backgrounds_[bin].threshold;
            for (uint32_t cell = bin; cell < tables_.cells; cell += tables_.bins) thresholds_[cell] = threshold;
            lowest_inverted_ = std::max(lowest_inverted_, ~threshold);
        }
        return {tables_.cell, thresholds_.data(), &lowest_inverted_};
    }

    const AzintStage& stage_;
    TableView tables_;
    const RingClipper* clipper_;
    std::vector<uint64_t> sums_;
    std::vector<uint32_t> small_;  // [cell, value]
    std::vector<uint64_t> histograms_;
    std::vector<uint64_t> kept_sums_;
    std::vector<uint64_t> scatter_;
    std::vector<std::vector<ClipState>> states_;
    std::vector<RingBackground> backgrounds_;
    std::vector<uint32_t> thresholds_;
    uint32_t lowest_inverted_ = 0;
};

}  // namespace

std::unique_ptr<Engine> AzintStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this);
}

}  // namespace beambroker

#include <algorithm>

#include "analysis/azint/azint.hpp"
#include "analysis/azint/value_counts.hpp"

namespace beambroker {
namespace {

using namespace azint;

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

    /// Calls `visit(pixel, cell, value)` for each valid pixel that has a cell.
    template <class Visit>
    void for_valid_pixels(const Visit& visit) const {
        with_pixel_bits(image.type, [&]<class Bits>(Bits) {
            const Bits* pixels = image.as<Bits>();
            const uint16_t* cell_of = memory.tables.cell;
            const PixelRange range = image.range;
            for (uint32_t pixel = 0, count = image.pixel_count(); pixel < count; ++pixel) {
                if (cell_of[pixel] == no_cell || !range.contains(pixels[pixel])) continue;
                visit(pixel, cell_of[pixel], range.value(pixels[pixel]));
            }
        });
    }
};

class CpuEngine final : public Engine {
public:
    explicit CpuEngine(const AzintStage& stage)
        : stage_{stage},
          tables_{stage.map().on_host()},
          clipper_{stage.clipper()},
          sums_(size_t{sum_count} * tables_.cells),
          lost_(sums_.size()),
          counts_{tables_},
          scatter_(size_t{scatter_words} * tables_.cells),
          backgrounds_(tables_.bins),
          thresholds_(tables_.cells) {
        for (const AzintStage::Profile& profile : stage.profiles()) {
            states_.emplace_back(profile.refinement ? profile.groups : 0);
        }
    }

    void run(FrameWork& work) override {
        const Histogram histogram{work.image.range};
        with_pixel_bits(work.image.type, [&]<class Bits>(Bits) { add_up<Bits>(work.image, histogram); });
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
        std::vector<BinSummary> bins(tables_.bins);
        for (uint32_t bin = 0; bin < tables_.bins; ++bin)
            bins[bin] = BinSummary::of(moments_of(tables_, sums_.data(), bin, tables_.bins), backgrounds_[bin]);
        stage_.report({sums_, {states_.begin(), states_.end()}, bins}, work);
    }

private:
    template <class Bits>
    void add_up(const Image& image, const Histogram& histogram) {
        std::ranges::fill(sums_, 0);
        histograms_.assign(clipper_ != nullptr ? size_t{histogram.words()} * tables_.bins : 0, 0);
        // Copies, which the compiler need not read again after every store to a sum.
        const TableView tables = tables_;
        const PixelRange range = image.range;
        const auto add_value = [&, sums = sums_.data()](uint32_t cell, int64_t value, uint64_t pixels) {
            const Sum which = value < 0 ? negative_counts : positive_counts;
            sums[which * tables.cells + cell] += pixels * static_cast<uint64_t>(std::abs(value));
            if (clipper_ == nullptr || value == 0) return;
            uint64_t* ring = &histograms_[size_t{cell < tables.bins ? cell : cell % tables.bins} * histogram.words()];
            Histogram::count(value, [&](uint32_t word, uint32_t part) { ring[word] += pixels * part; });
        };
        const auto add_pixel = [&, pixels = image.as<Bits>()](uint32_t pixel) {
            add_value(tables.cell[pixel], range.value(pixels[pixel]), 1);
        };
        const auto change_losses = [&, lost = lost_.data()](uint32_t pixel, bool invalid) {
            tables.lose(pixel, [&](Sum which, uint64_t part) {
                lost[which * tables.cells + tables.cell[pixel]] += invalid ? part : 0 - part;
            });
        };
        counts_.count(image, add_pixel, change_losses, add_value);
        std::ranges::transform(sums_, lost_, sums_.begin(), std::plus{});
    }

    RingThresholds clip_rings(const Histogram& histogram) {
        lowest_inverted_ = 0;
        for (uint32_t bin = 0; bin < tables_.bins; ++bin) {
            const uint64_t* ring = histograms_.data() + size_t{bin} * histogram.words();
            std::array<RawSums, Histogram::most_levels> levels;
            size_t filled = 0;
            for (uint32_t level = 1; level < histogram.levels(); ++level) {
                if (ring[Histogram::first_word(level)] != 0) levels[filled++] = Histogram::sums_of(ring, level);
            }
            const auto split = [&](uint32_t cut) {
                RawSums total{};
                for (const RawSums& level : std::span{levels}.first(filled)) total = total + level.split_at(cut);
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
    std::vector<uint64_t> lost_;  // kept from frame to frame, since nearly the same pixels are invalid in each
    ValueCounts counts_;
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
    std::vector<std::unique_ptr<Engine>> engines;
    if (bins_pixels()) engines.push_back(std::make_unique<CpuEngine>(*this));
    for (const SharedProfile& shared : shared_) {
        engines.push_back(shared.tiles != nullptr ? cpu_engine_for(*shared.tiles, reporter_of(shared))
                                                  : cpu_engine_for(*shared.lists, shared.clip, reporter_of(shared)));
    }
    return in_turn(std::move(engines));
}

}  // namespace beambroker

#include "analysis/scattering/fit/summer.hpp"
#include "core/simd.hpp"

namespace beambroker::saxs {
namespace {

/// So many are added in floats before they join the sum in doubles.
constexpr size_t terms_at_once = 128;

template <class Real>
struct Points {
    std::vector<Real> qx;
    std::vector<Real> qy;

    void assign(std::span<const double> x, std::span<const double> y) {
        qx.assign(x.begin(), x.end());
        qy.assign(y.begin(), y.end());
        qx.resize(x.size() + spare_lanes);
        if (!y.empty()) qy.resize(qx.size());
    }

    bool add(const Terms& terms, Deadline deadline, std::span<double> sums) const {
        std::vector<Term<Real>> some;
        const auto flush = [&] {
            add_terms(terms.kernel, some, qx.data(), qy.empty() ? nullptr : qy.data(), sums);
            some.clear();
            return !deadline.has_passed();
        };
        for (const Size& size : terms.sizes) {
            for (const Tilt& tilt : terms.tilts) {
                const Term<Real> term = term_of<Real>(terms.kernel, size, tilt, terms.cutoff);
                if (term.weight != 0) some.push_back(term);
                if (some.size() == terms_at_once && !flush()) return false;
            }
        }
        return flush();
    }
};

class CpuSummer final : public Summer {
public:
    void set_points(std::span<const double> qx, std::span<const double> qy) override {
        floats_.assign(qx, qy);
        doubles_.assign(qx, qy);
    }

    bool sum(std::span<const Terms> batch, Precision precision, Deadline deadline, std::span<double> sums) override {
        std::ranges::fill(sums, 0);
        const size_t points = sums.size() / batch.size();
        for (size_t i = 0; i < batch.size(); ++i) {
            const std::span<double> row = sums.subspan(i * points, points);
            const bool done = precision == Precision::single ? floats_.add(batch[i], deadline, row)
                                                             : doubles_.add(batch[i], deadline, row);
            if (!done) return false;
        }
        return true;
    }

private:
    Points<float> floats_;
    Points<double> doubles_;
};

}  // namespace

std::unique_ptr<Summer> make_cpu_summer() {
    return std::make_unique<CpuSummer>();
}

}  // namespace beambroker::saxs

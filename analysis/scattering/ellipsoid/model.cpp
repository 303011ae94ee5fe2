#include "analysis/scattering/ellipsoid/model.hpp"

#include "gpu/fallback.hpp"

namespace beambroker::saxs {
namespace {

/// Fewer terms leave the zeros of a pattern unfilled, and beside a zero no float is accurate. They take no time anyway.
constexpr size_t least_terms_in_floats = 64;
/// Bounds the memory of one batch.
constexpr size_t most_sums_at_once = 1 << 20;

}  // namespace

void Model::set_points(const Curve& curve) {
    if (curve.qx == qx_ && curve.qy == qy_) return;
    qx_ = curve.qx;
    qy_ = curve.qy;
    if (!curve.oriented()) std::ranges::transform(qx_, qx_.begin(), [](double q) { return std::abs(q); });
    cpu_.has_points = gpu_.has_points = false;
}

bool Model::sum(std::span<const Terms> batch, Precision precision, Deadline deadline, std::span<double> sums) {
    const auto sum_on = [&](Side& side) {
        if (!side.has_points) side.summer->set_points(qx_, qy_);
        side.has_points = true;
        return side.summer->sum(batch, precision, deadline, sums);
    };
    if (!use_gpu_) return sum_on(cpu_);
    const auto on_gpu = [&] {
        if (!gpu_.summer) gpu_.summer = gpu::only_with_cuda([&] { return make_gpu_summer(fallbacks_); });
        return sum_on(gpu_);
    };
    return gpu::with_fallback(fallbacks_, gpu::Fallback::model, on_gpu, [&] {
        gpu_ = {};
        return sum_on(cpu_);
    });
}

std::optional<Model::Rows> Model::shapes(std::span<const Ellipsoid> models, Precision precision, Deadline deadline) {
    const size_t points = qx_.size();
    if (points == 0) return Rows(models.size());
    Rows rows;
    while (rows.size() < models.size()) {
        std::vector<Terms> batch;
        for (const Ellipsoid& model : models.subspan(rows.size())) {
            batch.push_back(Terms::of(model, !qy_.empty()));
            if (batch.size() * points >= most_sums_at_once) break;
        }
        const bool few =
            std::ranges::any_of(batch, [](const Terms& terms) { return terms.count() < least_terms_in_floats; });
        std::vector<double> sums(batch.size() * points);
        if (!sum(batch, few ? Precision::full : precision, deadline, sums)) return std::nullopt;
        for (size_t first = 0; first < sums.size(); first += points)
            rows.emplace_back(&sums[first], &sums[first] + points);
    }
    return rows;
}

std::vector<double> Model::intensity(const Ellipsoid& model, Precision precision) {
    std::vector<double> values = std::move(shapes({&model, 1}, precision).value().front());
    for (double& value : values) value = model.values[scale] * value + model.values[background];
    return values;
}

}  // namespace beambroker::saxs

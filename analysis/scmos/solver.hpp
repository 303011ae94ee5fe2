// The solver that both processors use. It has no guard and no namespace, because it is included after problem.hpp in
// each namespace of vector code, where it is compiled for that instruction set.
//
// A `Tile` holds one tile's arrays, or one thread's share of them. Each has `size()` entries of the type Value, which
// is a float or a vector of them:
//
//     signal, gamma    d and γ
//     estimate         u
//     pull             the gradient of the noise term, kept up to date as u moves
//     direction, last_gradient, scale, work
//
// `filter(from, to, gain)` multiplies each frequency by `gain(penalty)`. `sum` and `greatest` reduce over the tile.
// `any` is over all tiles that must take the same branches. The rest is arithmetic: of, fma, min, max, inverse and
// if_below.

/// The gradient of the noise term, `strength` being 2α.
template <class Tile, class Value = typename Tile::Value>
struct Penalise {
    float strength;

    BB_NCS_INLINE Value operator()(Value penalty) const { return Tile::of(strength) * penalty; }
};

/// The inverse of the Hessian of a tile that is even, and whose likelihood has a curvature of 1.
template <class Tile, class Value = typename Tile::Value>
struct Smooth {
    float strength;

    BB_NCS_INLINE Value operator()(Value penalty) const {
        return Tile::inverse(Tile::fma(Tile::of(strength), penalty, Tile::of(1)));
    }
};

/// One pixel's part in the likelihood term, u - (d + γ) ln t.
template <class Tile, class Value = typename Tile::Value>
struct Likelihood {
    Value weight;     ///< d + γ
    Value inverse_t;  ///< 1 / (u + γ)
    Value slope;

    BB_NCS_INLINE Likelihood(Value signal, Value gamma, Value estimate)
        : weight{signal + gamma},
          inverse_t{Tile::inverse(Tile::max(estimate + gamma, Tile::of(least_signal)))},
          // 1 - (d + γ) / t, in a form that does not cancel at a large γ.
          slope{(Tile::max(estimate, Tile::of(least_signal) - gamma) - signal) * inverse_t} {}
};

/// Nonlinear conjugate gradients (Polak-Ribière) with a Newton line search. The Hessian is a diagonal plus a circulant.
/// The preconditioner inverts both exactly on an even tile, and falls back to the diagonal at each pixel that is
/// stiffer than the rest. A step costs two filters, and no logarithm.
template <class Tile>
class Solver {
public:
    using Value = typename Tile::Value;

    BB_NCS_INLINE Solver(Tile& tile, const Problem& problem) : tile_{tile}, problem_{problem} {}

    /// In electrons, or negative for an invalid pixel.
    static BB_NCS_INLINE Value signal_of(Value adu, Value offset, Value electrons_per_adu) {
        const Value signal = (adu - offset) * electrons_per_adu;
        return Tile::if_below(signal * signal, of(most_signal * most_signal), Tile::max(signal, of(least_signal)),
                              of(-1));
    }

    /// From `signal` and `gamma` to `estimate`. Entries that only pad a row have a negative signal and a γ of 0.
    BB_NCS_INLINE TileReport solve() {
        const bool has_data = prepare();
        start();
        TileReport report{0, has_data ? Status::iteration_limit : Status::no_data};
        for (uint32_t iteration = 0;; ++iteration) {
            const Status status = examine();
            if (report.status == Status::iteration_limit) report = {static_cast<uint16_t>(iteration), status};
            const bool moving = report.status == Status::iteration_limit;
            if (iteration == problem_.max_iterations || !tile_.any(moving)) break;
            const float slope = turn(iteration > 0 && moving);
            tile_.filter(tile_.direction, tile_.work, Penalise<Tile>{strength_});
            advance(search(slope, moving));
        }
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            tile_.estimate[i] = Tile::if_below(tile_.gamma[i], of(invalid_gamma), tile_.estimate[i], of(NAN));
        }
        return report;
    }

private:
    static BB_NCS_INLINE Value of(float number) { return Tile::of(number); }

    BB_NCS_INLINE Likelihood<Tile> likelihood(int i) const {
        return {tile_.signal[i], tile_.gamma[i], tile_.estimate[i]};
    }

    /// Finds the tile's brightness, and gives the invalid pixels its mean. False if there are no others.
    BB_NCS_INLINE bool prepare() {
        Value counts = of(0);
        Value signals = of(0);
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            counts = counts + Tile::if_below(tile_.signal[i], of(0), of(0), of(1));
            signals = signals + Tile::max(tile_.signal[i], of(0));
        }
        const float count = tile_.sum(counts);
        const Value mean = of(tile_.sum(signals) / fmaxf(count, 1));
        // A harmonic mean, which a hot pixel's γ does not move.
        Value inverses = of(0);
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            const Value signal = tile_.signal[i];
            const Value gamma = tile_.gamma[i];
            inverses = inverses + Tile::if_below(signal, of(0), of(0), Tile::inverse(mean + gamma));
            tile_.signal[i] = Tile::if_below(signal, of(0), Tile::if_below(of(0), gamma, mean, of(0)), signal);
            tile_.gamma[i] = Tile::if_below(signal, of(0), of(invalid_gamma), gamma);
        }
        const float inverse_sum = tile_.sum(inverses);
        level_ = count > 0 ? count / inverse_sum : 1;
        strength_ = 2 * problem_.alpha / (problem_.scale_alpha ? level_ : 1);
        return count > 0;
    }

    /// At the minimum for small signals on an even level, kept well inside the logarithm's domain.
    BB_NCS_INLINE void start() {
        tile_.filter(tile_.signal, tile_.estimate, Smooth<Tile>{strength_ * level_});
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            const Value least = Tile::fma(of(0.1F), tile_.signal[i], of(-0.9F) * tile_.gamma[i]);
            tile_.estimate[i] = Tile::max(tile_.estimate[i], least);
            tile_.direction[i] = of(0);
            tile_.last_gradient[i] = of(0);
        }
        tile_.filter(tile_.estimate, tile_.pull, Penalise<Tile>{strength_});
    }

    /// The Hessian's diagonal on an even tile.
    BB_NCS_INLINE float even_diagonal() const { return 1 / level_ + strength_ * problem_.mean_penalty; }

    /// The share of a pixel's gradient that goes through the filter.
    static BB_NCS_INLINE Value share_of(Value scale, float even) { return Tile::min(scale * of(even), of(1)); }

    /// Applies the stopping rule; `iteration_limit` means that there is more to do. It leaves the inverse of the
    /// Hessian's diagonal in `scale`, and what the preconditioner filters in `work`.
    BB_NCS_INLINE Status examine() {
        const float even = even_diagonal();
        Value gradients = of(0);
        Value estimates = of(0);
        Value roundings = of(0);
        Value steps = of(0);
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            const auto pixel = likelihood(i);
            const Value gradient = pixel.slope + tile_.pull[i];
            // The two are equal at the minimum. The second foresees the curvature on the way to the domain's edge.
            const Value curvature = Tile::max(pixel.weight * pixel.inverse_t, of(1) + tile_.pull[i]) * pixel.inverse_t;
            const Value scale = Tile::inverse(curvature + of(strength_ * problem_.mean_penalty));
            tile_.scale[i] = scale;
            tile_.work[i] = share_of(scale, even) * gradient;
            const Value estimate = Tile::if_below(tile_.gamma[i], of(invalid_gamma), tile_.estimate[i], of(0));
            const Value rounding = curvature * estimate;
            const Value step = scale * gradient;
            steps = Tile::fma(step, step, steps);
            gradients = Tile::fma(gradient, gradient, gradients);
            estimates = Tile::fma(estimate, estimate, estimates);
            roundings = Tile::fma(rounding, rounding, Tile::fma(pixel.slope, pixel.slope, roundings));
        }
        const float gradient = tile_.sum(gradients);
        const float rounding = tile_.sum(roundings);
        const float estimate = tile_.sum(estimates);
        const float step = tile_.sum(steps);
        const float tolerance = problem_.tolerance * problem_.tolerance;  // all these are squares
        const bool published = gradient <= tolerance * fmaxf(1, estimate);
        // That alone would stop a bright tile at once, and leave a hot pixel, whose cost is flat, far from its place.
        const bool below_noise = gradient * level_ <= 1e4F * tolerance * problem_.pixels;
        const bool settled = step <= 2500 * tolerance * fmaxf(1, estimate / problem_.pixels);
        if (published && below_noise && settled) return Status::converged;
        return gradient > FLT_EPSILON * FLT_EPSILON * rounding ? Status::iteration_limit : Status::stalled;
    }

    /// Sets the next direction, and gives the cost's slope along it.
    BB_NCS_INLINE float turn(bool conjugate) {
        const float even = even_diagonal();
        tile_.filter(tile_.work, tile_.work, Smooth<Tile>{strength_ * level_});
        Value products = of(0);
        Value last_products = of(0);
        Value slopes = of(0);
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            const Value gradient = likelihood(i).slope + tile_.pull[i];
            const Value share = share_of(tile_.scale[i], even);
            const Value unfiltered = Tile::fma(share * share, of(-1 / even), tile_.scale[i]);
            const Value newton = Tile::fma(unfiltered, gradient, of(level_) * share * tile_.work[i]);
            products = Tile::fma(newton, gradient, products);
            last_products = Tile::fma(newton, tile_.last_gradient[i], last_products);
            slopes = Tile::fma(tile_.direction[i], gradient, slopes);
            tile_.last_gradient[i] = gradient;
            tile_.work[i] = newton;
        }
        const float product = tile_.sum(products);
        const float change = product - tile_.sum(last_products);
        const float slope = tile_.sum(slopes);
        float kept = conjugate ? change / last_product_ : 0;
        if (!(kept > 0 && kept * slope < 0.5F * product)) kept = 0;
        last_product_ = product;
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            tile_.direction[i] = Tile::fma(of(kept), tile_.direction[i], of(0) - tile_.work[i]);
        }
        return kept * slope - product;
    }

    /// The step along `direction`, whose change to `pull` is in `work`. It takes no t below a hundredth of itself.
    BB_NCS_INLINE float search(float slope, bool moving) {
        Value noises = of(0);
        Value curvatures = of(0);
        Value falls = of(0);
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            const auto pixel = likelihood(i);
            const Value rate = tile_.direction[i] * pixel.inverse_t;
            tile_.scale[i] = rate;
            noises = Tile::fma(tile_.direction[i], tile_.work[i], noises);
            curvatures = Tile::fma(pixel.weight * rate, rate, curvatures);
            falls = Tile::max(falls, of(0) - rate);
        }
        const float noise = fabsf(tile_.sum(noises));  // negative only by rounding
        float low = 0;
        float high = 0.99F / fmaxf(tile_.greatest(falls), 1e-12F);
        const float newton = -slope / (noise + tile_.sum(curvatures));
        bool searching = moving && newton > 0 && newton <= FLT_MAX;  // not if a sum has overflowed
        float step = searching ? fminf(newton, 0.9F * high) : 0;
        for (int trial = 0; trial < 8 && tile_.any(searching); ++trial) {
            Value secants = of(0);
            Value tangents = of(0);
            BB_NCS_UNROLL
            for (int i = 0; i < tile_.size(); ++i) {
                const Value rate = tile_.scale[i];
                const Value shrink = Tile::inverse(Tile::fma(of(step), rate, of(1)));
                const Value secant = (tile_.signal[i] + tile_.gamma[i]) * rate * rate * shrink;
                secants = secants + secant;
                tangents = Tile::fma(secant, shrink, tangents);
            }
            const float slope_there = slope + step * (noise + tile_.sum(secants));
            const float next = step - slope_there / (noise + tile_.sum(tangents));
            if (!searching) continue;
            low = slope_there < 0 ? step : low;
            high = slope_there < 0 ? high : step;
            searching = fabsf(slope_there) > -0.25F * slope;
            if (next >= low && next <= high) {
                step = next;
            } else if (searching) {
                step = 0.5F * (low + high);
            }
        }
        // Up to `low`, the cost is known to fall.
        return searching && low > 0 ? low : step;
    }

    BB_NCS_INLINE void advance(float step) {
        if (step == 0) return;  // the direction may then not be finite
        BB_NCS_UNROLL
        for (int i = 0; i < tile_.size(); ++i) {
            tile_.estimate[i] = Tile::fma(of(step), tile_.direction[i], tile_.estimate[i]);
            tile_.pull[i] = Tile::fma(of(step), tile_.work[i], tile_.pull[i]);
        }
    }

    Tile& tile_;
    const Problem& problem_;
    float level_ = 1;  ///< the mean signal plus γ
    float strength_ = 0;
    float last_product_ = 1;
};

// The formula that both processors use. It has no guard and no namespace, because it is included after terms.hpp in
// each namespace of vector code, where it is compiled for that instruction set.
//
// `Math` has the types Real and Value, which is one Real or a vector of them, and the functions of, sqrt, sincos
// and if_below.

/// A sphere's amplitude, Φ(x) = 3 (sin x − x cos x) / x³.
template <class Math, class Value>
BB_HOST_DEVICE inline Value amplitude(Value x) {
    Value sine;
    Value cosine;
    Math::sincos(x, sine, cosine);
    const Value square = x * x;
    const Value closed = Math::of(3) * (sine - x * cosine) / (square * x);
    const Value series =
        Math::of(1) + square * (Math::of(-1.0 / 10) + square * (Math::of(1.0 / 280) + square * Math::of(-1.0 / 15120)));
    // Below this the two terms of the closed form cancel.
    return Math::if_below(x, Math::of(sizeof(typename Math::Real) == 4 ? 0.7 : 0.1), series, closed);
}

/// 2 J₁(x) / x, from its series, and further out from Hankel's expansion.
template <class Math, class Value>
BB_HOST_DEVICE inline Value disc_amplitude(Value x) {
    constexpr bool single = sizeof(typename Math::Real) == 4;
    constexpr double change = single ? 6 : 12.5;
    const Value near = Math::if_below(x, Math::of(change), x, Math::of(change));
    const Value quarter = Math::of(-0.25) * near * near;
    Value series = Math::of(1);
    BB_UNROLL for (int k = single ? 14 : 27; k > 0; --k) series =
        Math::of(1) + series * quarter * Math::of(1.0 / (k * (k + 1)));

    const Value far = Math::if_below(x, Math::of(change), Math::of(change), x);
    const Value inverse = Math::of(1) / far;
    Value even = Math::of(1);
    Value odd = Math::of(0);
    Value term = Math::of(1);
    BB_UNROLL for (int k = 1; k <= (single ? 10 : 20); ++k) {
        term = term * inverse * Math::of((k % 2 == 0 ? -1 : 1) * (4 - (2 * k - 1) * (2 * k - 1)) / (8.0 * k));
        if (k % 2 == 0) {
            even = even + term;
        } else {
            odd = odd + term;
        }
    }
    Value sine;
    Value cosine;
    Math::sincos(far, sine, cosine);
    const Value wave = even * (sine - cosine) + odd * (sine + cosine);
    return Math::if_below(x, Math::of(change), series,
                          Math::of(2 * std::numbers::inv_sqrtpi) * wave * inverse * Math::sqrt(inverse));
}

template <class Math, bool oriented, class Value>
BB_HOST_DEVICE inline Value argument_of(const Reach<typename Math::Real>& reach, Value qx, Value qy) {
    const Value x = Math::of(reach.a) * qx;
    if constexpr (!oriented) return x;
    const Value along = x + Math::of(reach.b) * qy;
    const Value across = Math::of(reach.c) * qy;
    return Math::sqrt(along * along + across * across);
}

template <class Math, Kernel kernel, bool oriented, class Value>
BB_HOST_DEVICE inline Value intensity_of(const Term<typename Math::Real>& term, Value qx, Value qy) {
    const Value first = argument_of<Math, oriented>(term.first, qx, qy);
    Value wave;
    if constexpr (kernel == Kernel::one_spheroid) {
        wave = amplitude<Math>(first);
    } else if constexpr (kernel == Kernel::two_spheroids) {
        wave = Math::of(1 - std::abs(term.second_share)) * amplitude<Math>(first) +
               Math::of(term.second_share) * amplitude<Math>(argument_of<Math, oriented>(term.second, qx, qy));
    } else {
        const Value second = argument_of<Math, oriented>(term.second, qx, qy) + Math::of(1e-20);
        Value sine;
        Value cosine;
        Math::sincos(second, sine, cosine);
        wave = disc_amplitude<Math>(first) * (sine / second);
    }
    return Math::of(term.weight) * wave * wave;
}

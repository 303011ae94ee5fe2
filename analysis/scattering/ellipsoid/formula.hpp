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

template <class Math, bool oriented, class Value>
BB_HOST_DEVICE inline Value intensity_of(const Term<typename Math::Real>& term, Value qx, Value qy) {
    Value x = Math::of(term.a) * qx;
    if constexpr (oriented) {
        const Value along = x + Math::of(term.b) * qy;
        const Value across = Math::of(term.c) * qy;
        x = Math::sqrt(along * along + across * across);
    }
    const Value wave = amplitude<Math>(x);
    return Math::of(term.weight) * wave * wave;
}

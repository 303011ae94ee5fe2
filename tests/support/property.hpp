#pragma once

#include <random>
#include <sstream>

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include "core/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/session.hpp"

namespace beambroker::test {

/// Tries a property, which picks its values with `*generator`, on `cases` of them, and reports the smallest that fails.
/// `rc::check` would take a new seed at each run.
inline void check_property(int cases, const std::function<void()>& property) {
    namespace detail = rc::detail;
    detail::TestListenerAdapter silent;
    const detail::TestResult result =
        detail::checkProperty(detail::toProperty([&] { property(); }), {}, {test_seed(), cases}, silent, {});
    std::ostringstream report;
    detail::printResultMessage(result, report);
    INFO("BEAMBROKER_TEST_SEED=" << test_seed() << ": " << report.str());
    CHECK(result.is<detail::SuccessResult>());
}

/// Both are included, and the whole range is used from the first case on.
template <class T>
rc::Gen<T> between(T least, T greatest) {
    return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<T>(least, greatest + 1));
}

/// Within a property: incompressible, detector-like, periodic or constant.
inline Bytes pick_elements(size_t count, size_t width) {
    const int kind = *between(0, 3);
    const size_t period = kind == 3 ? 1 : *between<size_t>(2, 300);
    std::mt19937 random{*between(0U, 1'000'000U)};
    Bytes bytes(count * width);
    for (size_t i = 0; i < bytes.size(); ++i) {
        const auto any = static_cast<uint8_t>(random());
        bytes[i] = kind >= 2 && i >= period ? bytes[i - period] : any;
        if (kind == 1) bytes[i] = i % width == 0 && any < 40 ? any % 5 : 0;
    }
    return bytes;
}

/// Bitshuffle, one bit at a time, of a multiple of 8 elements.
inline Bytes bit_planes(ByteSpan elements, size_t width) {
    const size_t count = elements.size() / width;
    Bytes planes(elements.size());
    for (size_t j = 0; j < count; ++j) {
        for (size_t k = 0; k < 8 * width; ++k) {
            planes[k * count / 8 + j / 8] |=
                static_cast<uint8_t>((elements[j * width + k / 8] >> (k % 8) & 1) << (j % 8));
        }
    }
    return planes;
}

}  // namespace beambroker::test

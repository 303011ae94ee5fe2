#include "input/files/byte_offsets.hpp"

#include <random>

#include "tests/support/instruction_sets.hpp"

namespace beambroker::test {
namespace {

TEST_CASE("every instruction set adds up CBF's differences, in pieces of any length") {
    std::mt19937 random{3};
    Bytes data;
    std::vector<uint32_t> expected;
    for (uint32_t value = 0; expected.size() < 5000; expected.push_back(value)) {
        const auto draw = static_cast<int32_t>(random() >> 1);
        int32_t step = expected.size() < 100 ? -127 : expected.size() < 300 ? 127 : draw % 255 - 127;
        if (expected.size() > 300 && draw % 61 == 0) {
            step = draw % 2 == 0 ? draw : draw % 30'000;
            data.push_back(0x80);
            append_little_endian(data, static_cast<int16_t>(draw % 2 == 0 ? INT16_MIN : step));
            if (draw % 2 == 0) append_little_endian(data, step);
        } else {
            data.push_back(static_cast<uint8_t>(step));
        }
        value += static_cast<uint32_t>(step);
    }
    for_each_target([&] {
        for (const size_t piece : {1U, 40U, 1000U}) {
            ByteOffsets decoder{data, expected.size()};
            std::vector<uint32_t> found(expected.size());
            for (size_t first = 0; first < found.size(); first += piece)
                decoder.read(std::span{found}.subspan(first, piece));
            CHECK(found == expected);
        }
    });
}

}  // namespace
}  // namespace beambroker::test

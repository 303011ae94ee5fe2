#include "analysis/crystallography/index/sweep_model.hpp"

#include "core/serial.hpp"

namespace beambroker {

Bytes SweepInput::encode() const {
    return serial::encode(value);
}

StageInputPtr SweepInput::decode(ByteSpan bytes) {
    return std::make_shared<SweepInput>(serial::decode<SweepModel>(bytes));
}

}  // namespace beambroker

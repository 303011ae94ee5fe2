#include "input/files/mtz_columns.hpp"

#include <cstring>
#include <sstream>
#include <string_view>

#include <gemmi/mtz.hpp>

#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr size_t record_bytes = 80;

/// gemmi sets memory aside for what these records announce, before it sees whether that is there.
void check_counts(std::string_view header, size_t file_bytes) {
    constexpr long long least_batch_bytes = 400;
    const auto size = static_cast<long long>(file_bytes);
    for (size_t at = header.find("BH "); at != std::string_view::npos; at = header.find("BH ", at + 1)) {
        std::istringstream record{std::string{header.substr(at + 2, record_bytes)}};
        long long batch = 0, words = 0, integers = 0, reals = 0;
        if (record >> batch >> words >> integers >> reals && std::min(integers, reals) < 0)
            fail("batch {} has a damaged header", batch);
    }
    for (size_t at = 0; at + record_bytes <= header.size(); at += record_bytes) {
        std::istringstream record{std::string{header.substr(at, record_bytes)}};
        std::string key;
        std::array<long long, 3> counts{};
        record >> key >> counts[0] >> counts[1] >> counts[2];
        key = gemmi::to_upper(key.substr(0, 4));
        if (key == "END") return;
        const bool counts_things = key == "NCOL" || key == "NDIF" || key == "SYMI";
        const bool is_absurd =
            counts[0] < 0 || counts[0] > 10'000 ||
            (key == "NCOL" && (counts[1] < 0 || counts[1] > size || counts[2] > size / least_batch_bytes));
        if (counts_things && is_absurd) fail("its {} record announces more than the file holds", key);
    }
}

gemmi::Mtz read_headers(const std::vector<uint8_t>& bytes) try {
    const std::string_view text{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
    gemmi::Mtz first;
    gemmi::MemoryStream start{text.data(), text.size()};
    first.read_first_bytes(start);
    if (first.header_offset <= 20 || static_cast<size_t>(first.header_offset) > text.size() / 4)
        fail("its header is not in the file, which may have been cut short");
    check_counts(text.substr(4 * static_cast<size_t>(first.header_offset - 1)), text.size());
    gemmi::Mtz mtz;
    gemmi::MemoryStream whole{text.data(), text.size()};
    mtz.read_all_headers(whole);
    return mtz;
} catch (const std::exception& error) {
    fail("it cannot be read as MTZ: {}", error.what());
}

std::array<double, 6> numbers_of(const gemmi::UnitCell& cell) {
    return {cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma};
}

}  // namespace

MtzColumns::MtzColumns(std::vector<uint8_t> bytes) : bytes_{std::move(bytes)} {
    constexpr size_t phistt = 36, phiend = 37;  // places in a batch's header
    const gemmi::Mtz mtz = read_headers(bytes_);
    if (mtz.spacegroup == nullptr) fail(R"(its space group, "{}", is not known)", mtz.spacegroup_name);
    space_group = mtz.spacegroup->xhm();
    centering = mtz.spacegroup->centring_type();
    cell = numbers_of(mtz.cell);
    for (const gemmi::Mtz::Dataset& dataset : mtz.datasets) {
        if (dataset.wavelength > 0) wavelength_A = dataset.wavelength;
    }
    for (const gemmi::Mtz::Batch& batch : mtz.batches) {
        if (batch.floats.size() <= phiend) continue;
        Batch& kept = batches[batch.number] = {batch.floats[phistt], batch.floats[phiend]};
        std::copy_n(batch.floats.begin(), kept.cell.size(), kept.cell.begin());
    }
    for (const gemmi::Mtz::Column& column : mtz.columns) labels_.push_back(column.label);
    rows_ = static_cast<size_t>(std::max(mtz.nreflections, 0));
    if (record_bytes + 4 * rows_ * labels_.size() > 4 * static_cast<size_t>(mtz.header_offset - 1))
        fail("it announces {} rows, which are not all in the file", rows_);
    missing_ = mtz.valm;
    swapped_ = !mtz.same_byte_order;

    // ISYM counts the operations in the file's own order. Some programs change the group and leave the old ones there.
    const gemmi::GroupOps usual = mtz.spacegroup->operations();
    const auto is_usual = [&](const gemmi::Op& listed) {
        return std::any_of(usual.sym_ops.begin(), usual.sym_ops.end(),
                           [&](const gemmi::Op& one) { return one.rot == listed.rot; });
    };
    const bool own_order = !mtz.symops.empty() && std::all_of(mtz.symops.begin(), mtz.symops.end(), is_usual);
    for (const gemmi::Op& operation : own_order ? mtz.symops : usual.sym_ops)
        inverse_rotations_.push_back(gemmi::Op{operation.rot, {0, 0, 0}}.inverse().rot);
}

std::optional<size_t> MtzColumns::find(const std::string& label) const {
    const auto found = std::find(labels_.begin(), labels_.end(), label);
    return found != labels_.end() ? std::optional{static_cast<size_t>(found - labels_.begin())} : std::nullopt;
}

float MtzColumns::at(size_t row, size_t column) const {
    float value = 0;
    std::memcpy(&value, &bytes_[record_bytes + sizeof value * (row * labels_.size() + column)], sizeof value);
    if (swapped_) gemmi::swap_four_bytes(&value);
    return value == missing_ ? NAN : value;
}

std::optional<std::array<int, 3>> MtzColumns::original(const std::array<int, 3>& stored, int isym) const {
    if (isym < 1 || static_cast<size_t>(isym) > 2 * inverse_rotations_.size()) return std::nullopt;
    const auto& rotation = inverse_rotations_[static_cast<size_t>(isym - 1) / 2];
    std::array<int, 3> indices{};
    for (size_t i = 0; i < 3; ++i) {
        indices[i] = (rotation[0][i] * stored[0] + rotation[1][i] * stored[1] + rotation[2][i] * stored[2]) /
                     (isym % 2 == 1 ? gemmi::Op::DEN : -gemmi::Op::DEN);
    }
    return indices;
}

}  // namespace beambroker

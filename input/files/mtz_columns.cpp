#include "input/files/mtz_columns.hpp"

#include <cstring>
#include <sstream>
#include <string_view>

#include <gemmi/mtz.hpp>

#include "core/error.hpp"

namespace beambroker {
namespace {

constexpr size_t record_bytes = 80;

/// Where the main header ends. gemmi sets memory aside for what its records announce, so that is checked on the way.
size_t end_of_main_header(std::string_view file, size_t start) {
    constexpr long long least_batch_bytes = 400;
    const auto size = static_cast<long long>(file.size());
    for (size_t at = start; at + record_bytes <= file.size(); at += record_bytes) {
        const int key = gemmi::ialpha4_id(&file[at]);
        if (gemmi::ialpha3_id(&file[at]) == gemmi::ialpha3_id("END")) return at + record_bytes;
        if (key != gemmi::ialpha4_id("NCOL") && key != gemmi::ialpha4_id("NDIF") && key != gemmi::ialpha4_id("SYMI"))
            continue;
        std::istringstream record{std::string{file.substr(at, record_bytes)}};
        std::string name;
        std::array<long long, 3> counts{};
        record >> name >> counts[0] >> counts[1] >> counts[2];
        const bool has_too_many_rows = counts[1] < 0 || counts[1] > size || counts[2] > size / least_batch_bytes;
        if (counts[0] < 0 || counts[0] > 10'000 || (key == gemmi::ialpha4_id("NCOL") && has_too_many_rows))
            fail("its {} record announces more than the file holds", name);
    }
    fail("its header has no end, so the file may have been cut short");
}

/// Also gives what follows the main header. gemmi is not shown that, since 0.5 reads past its buffer if a line of the
/// history is indented.
std::pair<gemmi::Mtz, std::string_view> read_main_header(std::string_view file) try {
    gemmi::Mtz first;
    gemmi::MemoryStream start{file.data(), file.size()};
    first.read_first_bytes(start);
    if (first.header_offset <= 20 || static_cast<size_t>(first.header_offset) > file.size() / 4)
        fail("its header is not in the file, which may have been cut short");
    const size_t end = end_of_main_header(file, 4 * static_cast<size_t>(first.header_offset - 1));
    gemmi::Mtz mtz;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the stream is told where it ends
    gemmi::MemoryStream up_to_there{file.data(), end};
    mtz.read_all_headers(up_to_there);
    return {std::move(mtz), file.substr(end)};
} catch (const std::exception& error) {
    fail("it cannot be read as MTZ: {}", error.what());
}

float float_at(const void* bytes, bool swapped) {
    float value = 0;
    std::memcpy(&value, bytes, sizeof value);
    if (swapped) gemmi::swap_four_bytes(&value);
    return value;
}

/// Each batch has a record with its sizes, one with a title, its integers, its floats, and a record with its axes.
std::map<int, MtzColumns::Batch> read_batches(std::string_view rest, size_t count, bool swapped) {
    constexpr int phistt = 36, phiend = 37;  // places among the floats
    std::map<int, MtzColumns::Batch> batches;
    size_t at = 0;
    while (at < rest.size() && rest.substr(at, 7) != "MTZBATS") at += record_bytes;
    at += record_bytes;
    for (size_t done = 0; done < count; ++done) {
        std::istringstream record{std::string{rest.substr(std::min(at, rest.size()), record_bytes)}};
        std::string name;
        int number = 0, words = 0, integers = -1, floats = 0;
        record >> name >> number >> words >> integers >> floats;
        const size_t first_float = at + 2 * record_bytes + 4 * static_cast<size_t>(integers);
        at = first_float + 4 * static_cast<size_t>(floats) + record_bytes;
        if (name != "BH" || integers < 0 || floats <= phiend || at > rest.size())
            fail("its batch header {} of {} is damaged or cut short", done + 1, count);
        const auto value = [&](size_t place) { return float_at(&rest[first_float + 4 * place], swapped); };
        batches[number] = {value(phistt), value(phiend), {value(0), value(1), value(2), value(3), value(4), value(5)}};
    }
    return batches;
}

std::array<double, 6> numbers_of(const gemmi::UnitCell& cell) {
    return {cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma};
}

}  // namespace

MtzColumns::MtzColumns(std::vector<uint8_t> bytes) : bytes_{std::move(bytes)} {
    const auto header = read_main_header({reinterpret_cast<const char*>(bytes_.data()), bytes_.size()});
    const gemmi::Mtz& mtz = header.first;
    if (mtz.spacegroup == nullptr) fail(R"(its space group, "{}", is not known)", mtz.spacegroup_name);
    space_group = mtz.spacegroup->xhm();
    centering = mtz.spacegroup->centring_type();
    cell = numbers_of(mtz.cell);
    for (const gemmi::Mtz::Dataset& dataset : mtz.datasets) {
        if (dataset.wavelength > 0) wavelength_A = dataset.wavelength;
    }
    batches = read_batches(header.second, mtz.batches.size(), !mtz.same_byte_order);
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
    const float value = float_at(&bytes_[record_bytes + sizeof(float) * (row * labels_.size() + column)], swapped_);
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

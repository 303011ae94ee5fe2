#include "writer/export/mtz_format.hpp"

#include <cstdio>
#include <exception>
#include <memory>

// For gemmi 0.5, which has no library. Debian's comes without the printf that it would otherwise use.
#define USE_STD_SNPRINTF
#define GEMMI_WRITE_IMPLEMENTATION
#include <gemmi/mtz.hpp>

#include "core/error.hpp"

namespace beambroker {
namespace {

/// The header comes in four small pieces for each frame, which are gathered.
constexpr size_t write_bytes = 1'000'000;

/// The header has six digits for a batch's number.
constexpr size_t most_batches = 999'999;
constexpr int dataset_id = 1;

/// Places in a batch's header, by the names that CCP4's description of the format gives them.
namespace place {
constexpr size_t ncryst = 12, ldtype = 14, jsaxs = 15, ngonax = 17, ndet = 19;
constexpr size_t umat = 6, crydat = 21, phistt = 36, phiend = 37, scanax = 38, phirange = 47, e1 = 59, source = 80,
                 so = 83, dx = 111, detlm = 113;
}  // namespace place

/// Averages the metric over the group's rotations. Readers refuse a cell that is too far from their symmetry.
gemmi::UnitCell symmetric_cell(const gemmi::UnitCell& cell, const gemmi::SpaceGroup& group) {
    const std::vector<gemmi::Op> operations = group.operations().sym_ops;
    std::array<std::array<double, 3>, 3> metric{};
    for (const gemmi::Op& operation : operations) {
        const gemmi::Mat33 axes = cell.orth.mat.multiply(gemmi::rot_as_mat33(operation));
        const gemmi::Mat33 products = axes.transpose().multiply(axes);
        for (int i = 0; i < 3; ++i) {
            for (int j = 0; j < 3; ++j) metric[i][j] += products[i][j] / static_cast<double>(operations.size());
        }
    }
    const auto length = [&](size_t i) { return std::sqrt(metric[i][i]); };
    const auto angle = [&](size_t i, size_t j) { return gemmi::deg(std::acos(metric[i][j] / length(i) / length(j))); };
    return {length(0), length(1), length(2), angle(1, 2), angle(0, 2), angle(0, 1)};
}

/// All of a batch's header but its number and its angles.
gemmi::Mtz::Batch common_header(const MtzTable& table, const gemmi::UnitCell& cell) {
    gemmi::Mtz::Batch batch{};
    const auto put = [&](size_t first, std::initializer_list<double> values) {
        for (const double value : values) batch.floats.at(first++) = static_cast<float>(value);
    };
    batch.set_cell(cell);
    batch.set_dataset_id(dataset_id);
    batch.set_wavelength(static_cast<float>(table.wavelength_A));
    for (const size_t count : {place::ncryst, place::jsaxs, place::ngonax, place::ndet}) batch.ints[count] = 1;
    batch.ints[place::ldtype] = 2;  // summed over frames
    put(place::scanax, {0, 0, 1});
    put(place::e1, {0, 0, 1});
    put(place::source, {-1, 0, 0});
    batch.axes = {"AXIS"};
    if (!table.sweep) return batch;
    const MtzSweep& sweep = *table.sweep;
    for (size_t column = 0; column < 3; ++column) {
        const auto [x, y, z] = sweep.orientation[column];
        put(place::umat + 3 * column, {x, y, z});
    }
    put(place::crydat, {sweep.mosaic_deg});
    put(place::so, {-sweep.beam[0], -sweep.beam[1], -sweep.beam[2]});
    put(place::dx, {sweep.distance_mm});
    put(place::detlm, {0, sweep.size_px[0], 0, sweep.size_px[1]});
    return batch;
}

void add_batches(gemmi::Mtz& mtz, const MtzTable& table) {
    gemmi::Mtz::Batch batch = common_header(table, mtz.cell);
    for (const auto [start_deg, end_deg] : table.batches) {
        batch.number = static_cast<int>(mtz.batches.size() + 1);
        batch.title = fmt::format("Batch {}", batch.number);
        batch.floats[place::phistt] = static_cast<float>(start_deg);
        batch.floats[place::phiend] = static_cast<float>(end_deg);
        batch.floats[place::phirange] = static_cast<float>(end_deg - start_deg);
        mtz.batches.push_back(batch);
    }
}

/// A C stream is the one way out, short of a second copy in memory, that every version of gemmi has.
void write_through(const gemmi::Mtz& mtz, const MtzWrite& write) {
    struct Sink {
        const MtzWrite& write;
        std::exception_ptr failure;
        size_t offset;
    } sink{write, nullptr, 0};
    cookie_io_functions_t functions{};
    functions.write = [](void* cookie, const char* bytes, size_t size) -> ssize_t {
        Sink& to = *static_cast<Sink*>(cookie);
        try {
            if (!to.failure) to.write(to.offset, {bytes, size});
            to.offset += size;
        } catch (...) {
            to.failure = std::current_exception();  // it must not pass through the C library
        }
        return static_cast<ssize_t>(size);
    };
    std::vector<char> buffer(write_bytes);
    {
        const auto close = [](std::FILE* file) { std::fclose(file); };
        const std::unique_ptr<std::FILE, decltype(close)> stream{fopencookie(&sink, "w", functions), close};
        if (!stream) throw std::bad_alloc{};
        std::setvbuf(stream.get(), buffer.data(), _IOFBF, buffer.size());
        mtz.write_to_cstream(stream.get());
    }
    if (sink.failure) std::rethrow_exception(sink.failure);
}

}  // namespace

void write_mtz(MtzTable table, const MtzWrite& write) {
    if (table.batches.size() > most_batches)
        fail("the format holds at most {} frames, not {}", most_batches, table.batches.size());
    gemmi::Mtz mtz{true};
    mtz.title = table.name;
    mtz.history = {table.history};
    mtz.spacegroup = gemmi::find_spacegroup_by_name(table.space_group, table.cell[3], table.cell[5]);
    if (mtz.spacegroup == nullptr) fail(R"(there is no space group "{}")", table.space_group);
    mtz.add_dataset(table.name).wavelength = table.wavelength_A;
    mtz.set_cell_for_all(symmetric_cell(gemmi::UnitCell{table.cell}, *mtz.spacegroup));
    for (const MtzColumn& column : table.columns) mtz.add_column(column.label, column.type, dataset_id, -1, false);
    mtz.nreflections = static_cast<int>(table.values.size() / mtz.columns.size());
    mtz.data = std::move(table.values);
    if (!table.batches.empty()) {
        mtz.indices_switched_to_original = true;
        mtz.switch_to_asu_hkl();
        add_batches(mtz, table);
    }
    write_through(mtz, write);
}

}  // namespace beambroker

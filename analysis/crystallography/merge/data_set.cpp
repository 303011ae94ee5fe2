#include "analysis/crystallography/merge/data_set.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace beambroker::merging {

void DataSet::close(uint32_t series) {
    const std::lock_guard lock{mutex_};
    last_closed_ = std::max(last_closed_, series);
}

bool DataSet::has_closed_after(uint32_t series) const {
    const std::lock_guard lock{mutex_};
    return last_closed_ > series;
}

void DataSet::add(Piece piece, uint64_t most_observations) {
    const size_t count = piece.measurements.size();
    if (count == 0) return;
    auto shared = std::make_shared<const Piece>(std::move(piece));
    const std::lock_guard lock{mutex_};
    if (observations_ + count > most_observations) full_ = true;
    if (full_) return;
    observations_ += count;
    pieces_.push_back(std::move(shared));
}

std::vector<PiecePtr> DataSet::pieces(size_t first) const {
    const std::lock_guard lock{mutex_};
    return {pieces_.begin() + static_cast<std::ptrdiff_t>(first), pieces_.end()};
}

size_t DataSet::piece_count() const {
    const std::lock_guard lock{mutex_};
    return pieces_.size();
}

uint64_t DataSet::observations() const {
    const std::lock_guard lock{mutex_};
    return observations_;
}

std::vector<std::string> DataSet::warnings() const {
    std::vector<std::string> warnings;
    if (std::string about_labels = labels.warning(); !about_labels.empty()) warnings.push_back(std::move(about_labels));
    if (series_lost_ > 0) {
        warnings.push_back(fmt::format(
            "the merged data lack {} earlier series of their data set, which are no longer in memory; beambroker merge "
            "takes all their masters",
            series_lost_));
    }
    const std::lock_guard lock{mutex_};
    if (full_) {
        warnings.push_back(fmt::format(
            "the merged data have only the first {} observations, because of analysis.merge.max_observations; "
            "beambroker merge takes all from the master",
            observations_));
    }
    return warnings;
}

NamedDataSets::Entry& NamedDataSets::touch(const std::string& name) {
    constexpr size_t most_names = 1000;
    const auto found = std::ranges::find(entries_, name, &Entry::name);
    found != entries_.end() ? entries_.splice(entries_.begin(), entries_, found) : entries_.push_front({name});
    if (entries_.size() > most_kept) std::next(entries_.begin(), most_kept)->kept.reset();
    if (entries_.size() > most_names) entries_.pop_back();
    return entries_.front();
}

std::shared_ptr<DataSet> NamedDataSets::open(const std::string& name) {
    const std::lock_guard lock{mutex_};
    Entry& entry = touch(name);
    if (!entry.kept) entry.kept = std::make_shared<DataSet>(entry.series);
    ++entry.series;
    return entry.kept;
}

void NamedDataSets::note_lost_series(const std::string& name) {
    const std::lock_guard lock{mutex_};
    ++touch(name).series;
}

}  // namespace beambroker::merging

#pragma once

#include <atomic>
#include <list>

#include "analysis/crystallography/merge/labels.hpp"

namespace beambroker::merging {

/// The observations of one series or of several. Any thread may call any member.
class DataSet {
public:
    /// `series_lost` were in it before the analysis process was replaced.
    explicit DataSet(uint64_t series_lost = 0) : series_lost_{series_lost} {}

    /// Gives the number of a series that joins it.
    uint32_t join() { return series_++; }
    /// No more of that series' frames will come.
    void close(uint32_t series);
    bool has_series_after(uint32_t series) const { return series_ > series + 1; }
    bool has_closed_after(uint32_t series) const;
    /// Once a piece would take it past `most_observations`, it is full, and takes no more.
    void add(Piece piece, uint64_t most_observations);
    bool is_full() const { return full_; }
    /// In the order that they were added.
    std::vector<PiecePtr> pieces(size_t first = 0) const;
    size_t piece_count() const;
    uint64_t observations() const;
    /// What it lacks.
    std::vector<std::string> warnings() const;

    Labels labels;

private:
    const uint64_t series_lost_;
    std::atomic<uint32_t> series_ = 0;
    mutable std::mutex mutex_;
    std::vector<PiecePtr> pieces_;
    uint32_t last_closed_ = 0;
    uint64_t observations_ = 0;
    std::atomic<bool> full_ = false;
};

/// The data sets that have a name. Only those used last are kept.
class NamedDataSets {
public:
    static constexpr size_t most_kept = 4;

    /// A new one, if there is none of that name.
    std::shared_ptr<DataSet> open(const std::string& name);
    /// A series of that data set ended in an earlier analysis process.
    void note_lost_series(const std::string& name);

private:
    struct Entry {
        std::string name;
        uint64_t series = 0;
        std::shared_ptr<DataSet> kept;
    };

    Entry& touch(const std::string& name);

    std::mutex mutex_;
    std::list<Entry> entries_;  // the latest first
};

}  // namespace beambroker::merging

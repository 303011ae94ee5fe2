#include <limits>

#include "writer/master_parts.hpp"

namespace beambroker {
namespace {

constexpr double unknown_time = std::numeric_limits<double>::quiet_NaN();

// These two are filled for one data file at a time, and do nothing unless they are `wanted`.

class TimeRows {
public:
    TimeRows(const h5::Node& group, const char* name, uint64_t rows, bool wanted) {
        if (wanted) list_.emplace(group.list(name, type_, rows)).attribute("units", "s");
    }

    void begin(uint64_t first_row, uint64_t rows) {
        first_row_ = first_row;
        seconds_.assign(list_ ? rows : 0, unknown_time);
    }
    void set(uint64_t row, double seconds) {
        if (list_) seconds_.at(row - first_row_) = seconds;
    }
    void finish() const {
        if (list_) list_->write_stretch(first_row_, seconds_.size(), type_, seconds_.data());
    }

private:
    hid_t type_ = h5::type_of<double>();
    std::optional<h5::Node> list_;
    uint64_t first_row_ = 0;
    std::vector<double> seconds_;
};

class TextRows {
public:
    TextRows(const h5::Node& group, const char* name, uint64_t rows, bool wanted) {
        if (wanted) list_.emplace(group.list(name, h5::text_type(), rows));
    }

    void set(uint64_t row, std::string text) {
        constexpr size_t most_waiting_bytes = 1'000'000;
        constexpr size_t library_bytes_per_text = 256;  // for its place in the selection and in the heap
        if (!list_) return;
        waiting_bytes_ += text.size() + library_bytes_per_text;
        rows_.push_back(row);
        texts_.push_back(std::move(text));
        if (waiting_bytes_ >= most_waiting_bytes) finish();
    }
    void finish() {
        if (list_) list_->write_texts(std::exchange(rows_, {}), std::exchange(texts_, {}));
        waiting_bytes_ = 0;
    }

private:
    std::optional<h5::Node> list_;
    std::vector<hsize_t> rows_;
    std::vector<std::string> texts_;
    size_t waiting_bytes_ = 0;
};

/// What is added to a frame's times, so that they count from the master's start time.
double time_offset_s(const SeriesHeader& header, const FrameFields& fields, const JournalFrame& frame) {
    if (header.clock_has_offset) return -fields.least_start_time_s;
    if (!frame.series_date || !fields.series_date) return 0;
    return std::chrono::duration<double>{*frame.series_date - *fields.series_date}.count();
}

}  // namespace

void write_frame_fields(const h5::Node& file, const SeriesRecord& record, const SeriesPaths& paths,
                        const StoredSeries& stored) {
    const FrameFields& fields = stored.fields;
    std::optional<h5::Lock> lock{std::in_place};
    const h5::Node group = file.group("/entry/frames", "NXcollection");
    TimeRows start_times{group, "start_time", stored.rows, fields.start_time};
    TimeRows stop_times{group, "stop_time", stored.rows, fields.stop_time && fields.start_time};
    TimeRows real_times{group, "real_time", stored.rows, fields.real_time};
    TextRows user_data{group, "user_data", stored.rows, fields.user_data_bytes > 0};
    TextRows other_fields{group, "other_fields", stored.rows, fields.other_fields_bytes > 0};
    lock.reset();

    for (uint64_t index = 0; index < record.files_for(stored.rows); ++index) {
        const uint64_t first = record.first_row(index);
        const uint64_t rows = record.rows_in(index, stored.rows);
        for (TimeRows* times : {&start_times, &stop_times, &real_times}) times->begin(first, rows);
        for_each_frame(record, paths, stored, index, [&](JournalFrame& frame) {
            const double offset_s = time_offset_s(*record.header, fields, frame);
            start_times.set(frame.id, frame.start_time_s + offset_s);
            stop_times.set(frame.id, frame.stop_time_s.value_or(unknown_time) + offset_s);
            real_times.set(frame.id, frame.real_time_s);
            user_data.set(frame.id, std::move(frame.user_data_json));
            other_fields.set(frame.id, std::move(frame.other_fields_json));
        });
        for (const TimeRows* times : {&start_times, &stop_times, &real_times}) times->finish();
        for (TextRows* texts : {&user_data, &other_fields}) {
            // A text that was never written is a null pointer, which not every reader expects.
            for (uint64_t row = first; row < first + rows; ++row) {
                if (!stored.frames.contains(row)) texts->set(row, "");
            }
            texts->finish();
        }
    }
}

}  // namespace beambroker

#pragma once

#include <functional>

#include "analysis/scattering/buffers.hpp"
#include "analysis/scattering/elution.hpp"
#include "analysis/scattering/rows.hpp"

namespace beambroker::saxs {

/// An average that awaits its fit.
struct Batch {
    Reduced reduced;
    std::vector<uint64_t> frames;  ///< those that are in it; none are listed for the whole series
    PlanPtr plan;                  ///< of the last
    bool lacks_its_buffer = false;
    std::optional<Elution> elution;  ///< of a size-exclusion run, whose highest peak is to take the average's place

    /// What is fitted: the curve or the pattern, within the range of q.
    Curve points() const;
};

/// The points within the settings' range of q.
Curve in_range(const Curve& curve, const Settings& settings);

/// Turns a series' profiles, in the order of their frames, into subtracted curves and their averages. It has no thread.
class Reducer {
public:
    struct Outlets {
        std::function<void(ResultPtr)> row;
        std::function<void(Batch)> batch;  ///< of `fit.frames` frames
    };

    /// `plan` has a profile.
    Reducer(PlanPtr plan, bool is_buffer, const MonitorLog& commanded, Outlets outlets);

    /// Waits for them, one or two. If they do not suit the series, curves are left as they are, and are not analysed.
    void subtract(std::span<const Buffer> buffers, const std::atomic<bool>& given_up);
    void add(const Exposure& frame);
    /// Gives out a batch that is not full.
    void flush();

    /// Of all frames so far.
    std::optional<Batch> average() const;
    /// That less half of the buffer's share, for the next buffer to finish. Null if there is none.
    Buffer::Average half_subtracted() const;
    /// Finishes such a curve with this series, which is a buffer. Throws with the reason if they do not suit each
    /// other.
    Reduced finish(const Bracketed& sample, const std::string& own_name, const std::atomic<bool>& given_up) const;
    const Rows& rows() const { return rows_; }
    /// Fills in the buffer and the counts of frames.
    void describe(Report& report) const;
    std::vector<std::string> warnings() const;

private:
    struct Group {
        Average average;
        Range range;
        std::vector<uint64_t> frames;
        PlanPtr plan;
    };

    Group start_group(const Exposure& frame);
    bool suits(const PlanPtr& plan);
    std::optional<Guinier> guinier_of(const Curve& curve, const Plan& plan) const;
    Profile subtracted(const Profile& profile, const Settings& settings) const;
    Batch batch_of(const Group& group) const;

    const Settings settings_;  // of the series' start
    const bool is_buffer_;
    const Axes axes_;
    const std::string recipe_;
    const Rows rows_;
    const MonitorLog& commanded_;
    Outlets outlets_;
    PlanPtr suited_;
    std::optional<Profile> buffer_;
    std::string buffer_name_;
    std::string second_buffer_name_;
    std::string buffer_fault_;
    std::optional<Elution> elution_;
    std::optional<size_t> comparison_step_;
    std::optional<Group> all_;
    std::optional<Group> group_;
    std::map<FrameStatus, RangeSet> left_out_;
};

}  // namespace beambroker::saxs

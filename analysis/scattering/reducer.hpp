#pragma once

#include <functional>

#include "analysis/scattering/buffers.hpp"
#include "analysis/scattering/rows.hpp"

namespace beambroker::saxs {

/// An average that awaits its fit.
struct Batch {
    Reduced reduced;
    std::vector<uint64_t> frames;  ///< those that are in it; none are listed for the whole series
    PlanPtr plan;                  ///< of the last
    bool lacks_its_buffer = false;

    /// What is fitted: the curve or the pattern, within the range of q.
    Curve points() const;
};

/// Turns a series' profiles, in the order of their frames, into subtracted curves and their averages. It has no thread.
class Reducer {
public:
    struct Outlets {
        std::function<void(ResultPtr)> row;
        std::function<void(Batch)> batch;  ///< of `fit.frames` frames
    };

    /// `plan` has a profile.
    Reducer(PlanPtr plan, const MonitorLog& commanded, Outlets outlets);

    /// Waits for it. If it does not suit the series, curves are left as they are, and are not analysed.
    void subtract(const Buffer& buffer, const std::atomic<bool>& given_up);
    void add(const Exposure& frame);
    /// Gives out a batch that is not full.
    void flush();

    /// Of all frames so far.
    std::optional<Batch> average() const;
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

    Group start_group(const Exposure& frame) const;
    bool suits(const PlanPtr& plan);
    std::optional<Guinier> guinier_of(const Curve& curve, const Plan& plan) const;
    Profile subtracted(const Profile& profile) const { return buffer_ ? profile.minus(*buffer_) : profile; }
    Batch batch_of(const Group& group) const;

    const Settings settings_;  // of the series' start
    const Axes axes_;
    const std::string recipe_;
    const Rows rows_;
    const MonitorLog& commanded_;
    Outlets outlets_;
    PlanPtr suited_;
    std::optional<Profile> buffer_;
    std::string buffer_name_;
    std::string buffer_fault_;
    std::optional<Group> all_;
    std::optional<Group> group_;
    std::map<FrameStatus, RangeSet> left_out_;
};

}  // namespace beambroker::saxs

#pragma once

#include "broker/link/work.hpp"
#include "core/file.hpp"
#include "core/serial.hpp"

// How the values travel that are not simply all their fields. Those are named by a structured binding, so that one
// that is added cannot be forgotten here.
namespace cereal {

template <class Archive>
void save(Archive& archive, const beambroker::Path& path) {
    archive(path.native());
}

template <class Archive>
void load(Archive& archive, beambroker::Path& path) {
    std::string text;
    archive(text);
    path = text;
}

template <class Archive>
void serialize(Archive& archive, beambroker::SeriesResult& result) {
    auto& [path, unit, shape, values, description, stored] = result;
    archive(path, unit, shape, values, description, stored);
}

template <class Archive>
void serialize(Archive& archive, beambroker::EncodedImage& image) {
    auto& [channel, width, height, type, encoding, chunk, found_offsets] = image;
    archive(channel, width, height, type, encoding);
}

template <class Archive>
void serialize(Archive& archive, beambroker::Frame& frame) {
    auto& [series, id, images, start_time, real_time, role, angle, user_data, defect, remark, message, series_date,
           stop_time, other_fields, fingerprint, negative_marks, partial] = frame;
    // Only the rank that writes a frame needs its further times and fields. The marks travel when they change.
    archive(series, id, images, start_time, real_time, role, angle, user_data, defect, remark, fingerprint, partial);
}

template <class Archive>
void serialize(Archive& archive, beambroker::FrameResult& result) {
    auto& [id, outcome, error, layout, values, provisional, crystals, reflections] = result;
    archive(id, outcome, error, values, provisional, crystals, reflections);
}

template <class Archive>
void serialize(Archive& archive, beambroker::jungfrau::Calibration& calibration) {
    auto& [gain, pedestal, energy, high_gain, follows_drift, fault] = calibration;
    archive(energy, high_gain, follows_drift, fault);
}

template <class Archive>
void serialize(Archive& archive, beambroker::StageInputs& inputs) {
    auto& [settings, width, height, geometry, limits, mask, motion, kept_range, floats, calibration] = inputs;
    archive(width, height, geometry, limits, motion, kept_range, floats, calibration);
}

}  // namespace cereal

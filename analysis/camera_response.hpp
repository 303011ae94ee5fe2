#pragma once

#include <memory>

namespace beambroker {

/// A shared table of the stage that sets `FrameWork::electrons`, by which a later one turns them back into counts.
struct CameraResponse {
    struct Key {
        std::shared_ptr<const void> owner;  ///< of the two arrays, which have a value for each pixel
        const float* offset;
        const float* electrons_per_adu;

        bool operator==(const Key&) const = default;
    };

    explicit CameraResponse(Key given) : key_{std::move(given)} {}
    const Key& key() const { return key_; }
    float adu(size_t pixel, float electrons) const {
        return key_.offset[pixel] + electrons / key_.electrons_per_adu[pixel];
    }

private:
    Key key_;
};

}  // namespace beambroker

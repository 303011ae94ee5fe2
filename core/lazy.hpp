#pragma once

#include <memory>
#include <mutex>

namespace beambroker {

/// An immutable value that is built by the first thread to need it, while the others wait. If building throws, the
/// next caller tries again. T may be incomplete where the Lazy is declared.
template <class T>
class Lazy {
public:
    template <class Build>
    const T& get(const Build& build) const {
        const std::lock_guard lock{mutex_};
        if (!value_) value_ = std::make_shared<const T>(build());
        return *value_;
    }

private:
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const T> value_;
};

}  // namespace beambroker

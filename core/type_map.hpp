#pragma once

#include <map>
#include <memory>
#include <typeindex>

namespace beambroker {

/// At most one immutable value of each type, for code that carries values without knowing their types.
class TypeMap {
public:
    template <class T>
    void set(T value) {
        values_[typeid(T)] = std::make_shared<const T>(std::move(value));
    }

    /// Throws if there is none.
    template <class T>
    const T& get() const {
        return *static_cast<const T*>(values_.at(typeid(T)).get());
    }

private:
    std::map<std::type_index, std::shared_ptr<const void>> values_;
};

}  // namespace beambroker

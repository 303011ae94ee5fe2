#pragma once

namespace beambroker {

/// A base for what owns a thread, a lock or a handle, and so stays where it was made.
class NonCopyable {
public:
    NonCopyable(const NonCopyable&) = delete;
    NonCopyable& operator=(const NonCopyable&) = delete;

protected:
    NonCopyable() = default;
    ~NonCopyable() = default;
};

/// A base for interfaces, whose objects are used and destroyed through pointers.
class Interface {
public:
    Interface() = default;
    virtual ~Interface() = default;
    Interface(const Interface&) = delete;
    Interface& operator=(const Interface&) = delete;
};

}  // namespace beambroker

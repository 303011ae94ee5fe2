#pragma once

#include <optional>

#include "core/bytes.hpp"
#include "core/non_copyable.hpp"

namespace beambroker::ranks {

/// All that the program uses of MPI. A module supplies it, so that a single process needs no MPI. One thread makes,
/// uses and destroys it, and only making and destroying it wait for other ranks.
class Transport : public Interface {
public:
    struct Piece {
        size_t from = 0;
        Bytes bytes;
    };

    virtual size_t rank() const = 0;
    virtual size_t size() const = 0;
    /// Of less than 2 GB. Pieces to one rank arrive in order.
    virtual void send(size_t to, Bytes bytes) = 0;
    /// Nothing moves unless this is called.
    virtual std::optional<Piece> receive() = 0;
    /// Whether a piece is on its way in or out.
    virtual bool busy() const = 0;
    /// Ends every rank.
    [[noreturn]] virtual void abort(int exit_code) = 0;
};

/// The module's one function, which gives a Transport for the caller to delete.
using OpenTransport = Transport* (*)();
constexpr const char* open_transport_symbol = "beambroker_open_transport";

}  // namespace beambroker::ranks

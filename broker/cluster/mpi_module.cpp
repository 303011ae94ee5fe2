#include <cstdlib>
#include <deque>
#include <list>
#include <map>

#include <mpi.h>

#include "broker/cluster/transport.hpp"

// MPI's own handler ends the job on any error, so no call's status is looked at.
// The analyser expects each request to be waited for in the function that makes it.
// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)
namespace beambroker::ranks {
namespace {

struct Transfer {
    Bytes bytes;
    MPI_Request request = MPI_REQUEST_NULL;

    bool done() {
        int over = 0;
        MPI_Test(&request, &over, MPI_STATUS_IGNORE);
        return over != 0;
    }
};

class Mpi final : public Transport {
public:
    Mpi() {
        int level = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
        MPI_Comm_size(MPI_COMM_WORLD, &size_);
    }
    ~Mpi() override { MPI_Finalize(); }

    size_t rank() const override { return static_cast<size_t>(rank_); }
    size_t size() const override { return static_cast<size_t>(size_); }
    bool busy() const override { return !outgoing_.empty() || !incoming_.empty(); }

    void send(size_t to, Bytes bytes) override {
        Transfer& out = outgoing_.emplace_back(Transfer{std::move(bytes)});
        MPI_Isend(out.bytes.data(), static_cast<int>(out.bytes.size()), MPI_BYTE, static_cast<int>(to), 0,
                  MPI_COMM_WORLD, &out.request);
    }

    std::optional<Piece> receive() override {
        for (auto out = outgoing_.begin(); out != outgoing_.end();) out = out->done() ? outgoing_.erase(out) : ++out;
        while (begin_receiving()) continue;
        for (auto& [from, transfers] : incoming_) {
            if (!transfers.front().done()) continue;
            Piece piece{from, std::move(transfers.front().bytes)};
            transfers.pop_front();
            if (transfers.empty()) incoming_.erase(piece.from);
            return piece;
        }
        return std::nullopt;
    }

    [[noreturn]] void abort(int exit_code) override {
        MPI_Abort(MPI_COMM_WORLD, exit_code);
        std::_Exit(exit_code);
    }

private:
    /// A call that waited would never return if the sender died halfway.
    bool begin_receiving() {
        int found = 0;
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Status status;
        MPI_Improbe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &message, &status);
        if (found == 0) return false;
        int size = 0;
        MPI_Get_count(&status, MPI_BYTE, &size);
        Transfer& in = incoming_[static_cast<size_t>(status.MPI_SOURCE)].emplace_back();
        in.bytes.resize(static_cast<size_t>(size));
        MPI_Imrecv(in.bytes.data(), size, MPI_BYTE, &message, &in.request);
        return true;
    }

    int rank_ = 0;
    int size_ = 1;
    std::list<Transfer> outgoing_;
    std::map<size_t, std::deque<Transfer>> incoming_;
};

}  // namespace
}  // namespace beambroker::ranks
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

extern "C" [[gnu::visibility("default")]] beambroker::ranks::Transport* beambroker_open_transport() {
    return new beambroker::ranks::Mpi;
}

#include "core/byte_budget.hpp"

#include "core/non_copyable.hpp"
#include "core/spinning.hpp"

namespace beambroker {

class ByteBudget::Charge : NonCopyable {
public:
    Charge(std::shared_ptr<Account> account, std::shared_ptr<const void> owner, size_t items, size_t bytes)
        : account_{std::move(account)}, owner_{std::move(owner)}, items_{items}, bytes_{bytes} {
        const std::lock_guard lock{account_->mutex};
        account_->fill.items += items_;
        account_->fill.bytes += bytes_;
    }

    ~Charge() {
        owner_.reset();
        const std::lock_guard lock{account_->mutex};
        account_->fill.items -= items_;
        account_->fill.bytes -= bytes_;
        account_->released.notify_all();
    }

private:
    std::shared_ptr<Account> account_;
    std::shared_ptr<const void> owner_;
    size_t items_;
    size_t bytes_;
};

ByteBudget::ByteBudget(size_t capacity_bytes) : account_{std::make_shared<Account>()} {
    account_->fill.capacity_bytes = capacity_bytes;
    spin_before_sleeping(account_->mutex);
}

SharedBytes ByteBudget::charge(SharedBytes message, size_t bytes) {
    return {message.view, std::make_shared<const Charge>(account_, std::move(message.owner), 1, bytes)};
}

SharedBytes ByteBudget::charge_more(SharedBytes part, size_t bytes) {
    if (bytes == 0) return part;
    return {part.view, std::make_shared<const Charge>(account_, std::move(part.owner), 0, bytes)};
}

bool ByteBudget::wait_for_room(std::chrono::milliseconds limit) const {
    std::unique_lock lock{account_->mutex};
    return account_->released.wait_for(lock, limit,
                                       [&] { return account_->fill.bytes < account_->fill.capacity_bytes; });
}

QueueFill ByteBudget::fill() const {
    const std::lock_guard lock{account_->mutex};
    return account_->fill;
}

}  // namespace beambroker

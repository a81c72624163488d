#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace sigmafit {

/// Objects that are used again, since fresh pages would cost more than filling them does.
template <class T>
class Pool {
 public:
  /// A new one, or one as its last user left it. It comes back when it is dropped, so the pool must
  /// outlive it. Any thread may call this.
  std::shared_ptr<T> take() {
    std::unique_ptr<T> own;
    if (const std::scoped_lock lock(mutex_); !spares_.empty()) {
      own = std::move(spares_.back());
      spares_.pop_back();
    }
    if (!own) own = std::make_unique<T>();
    return {own.release(), [this](T* used) {
              const std::scoped_lock lock(mutex_);
              spares_.emplace_back(used);
            }};
  }

  /// Frees those that are not in use.
  void clear() {
    const std::scoped_lock lock(mutex_);
    spares_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> spares_;
};

}  // namespace sigmafit

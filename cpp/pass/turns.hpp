#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>

namespace sigmafit {

/// Lets the threads that open a source's pieces hand something on from each piece to the next.
class Turns {
 public:
  /// Calls `prepare` at once, and `hand_on` when all earlier pieces have had their turn. The turn
  /// passes whatever they throw, or later pieces would wait for ever; `hand_on` is then no longer
  /// called.
  template <class Prepare, class HandOn>
  void take(std::size_t piece, Prepare prepare, HandOn hand_on) {
    std::exception_ptr failure;
    try {
      prepare();
    } catch (...) {
      failure = std::current_exception();
    }
    {
      std::unique_lock lock(mutex_);
      passed_.wait(lock, [&] { return piece_ == piece; });
      try {
        is_broken_ = is_broken_ || failure || !hand_on();
      } catch (...) {
        is_broken_ = true;
        failure = std::current_exception();
      }
      ++piece_;
    }
    passed_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }

 private:
  std::mutex mutex_;
  std::condition_variable passed_;
  std::size_t piece_ = 0;
  bool is_broken_ = false;
};

}  // namespace sigmafit

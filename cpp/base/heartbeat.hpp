// How long work learns that it should stop.
#pragma once

#include <chrono>
#include <functional>

namespace sigmafit {

/// Called every so often during long work. It stops the work by throwing.
using Heartbeat = std::function<void()>;

/// Calls this thread's pacers. Any loop that may run for long should.
void pulse();

/// Whether the heartbeat of a pacer that is still alive on this thread has thrown.
bool is_stopping();

/// While it lives, `pulse` on its thread calls a heartbeat, at most once per interval. The
/// heartbeat may be empty, and must outlive it.
class Pacer {
 public:
  static constexpr auto interval = std::chrono::milliseconds(50);

  explicit Pacer(const Heartbeat& heartbeat);
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;
  ~Pacer();

 private:
  friend void pulse();
  friend bool is_stopping();
  using Clock = std::chrono::steady_clock;

  const Heartbeat& heartbeat_;
  Pacer* outer_;
  bool has_thrown_ = false;
  Clock::time_point due_;
};

}  // namespace sigmafit

#include "base/heartbeat.hpp"

#include <utility>

namespace sigmafit {
namespace {

thread_local Pacer* innermost = nullptr;

}  // namespace

void pulse() {
  if (!innermost) return;
  const auto now = Pacer::Clock::now();
  for (Pacer* pacer = innermost; pacer; pacer = pacer->outer_) {
    if (!pacer->heartbeat_ || now < pacer->due_) continue;
    // The first pulse only starts the clock.
    if (std::exchange(pacer->due_, now + Pacer::interval) == Pacer::Clock::time_point{}) continue;
    pacer->has_thrown_ = true;
    pacer->heartbeat_();
    pacer->has_thrown_ = false;
  }
}

bool is_stopping() {
  const Pacer* pacer = innermost;
  while (pacer && !pacer->has_thrown_) pacer = pacer->outer_;
  return pacer != nullptr;
}

Pacer::Pacer(const Heartbeat& heartbeat)
    : heartbeat_(heartbeat), outer_(std::exchange(innermost, this)) {}

Pacer::~Pacer() { innermost = outer_; }

}  // namespace sigmafit

#include "driver.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <limits>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "processors.hpp"

namespace sigmafit {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto heartbeat_interval = std::chrono::milliseconds(50);

/// The state that the threads of one `drive` share.
class Crew {
 public:
  Crew(Source& source, Sink& sink, std::size_t threads)
      : source_(source), sink_(sink), lead_limit_(4 * threads) {}

  /// Works until no piece is left. The calling thread alone passes a heartbeat.
  void work(const Heartbeat* heartbeat) noexcept {
    std::size_t piece = 0;
    try {
      const auto reader = source_.reader();
      const auto worker = sink_.worker();
      while (claim(*reader, piece)) {
        while (const Block* block = reader->next()) {
          if (piece >= end_) return;
          worker->consume(*block);
        }
        commit(piece, worker->finish_piece());
        if (heartbeat && *heartbeat && piece > 0) beat(*heartbeat);
      }
    } catch (...) {
      fail(piece);
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  bool claim(Source::Reader& reader, std::size_t& piece) {
    const std::scoped_lock claiming(claim_mutex_);
    piece = claimed_++;
    {
      // Results wait in memory for their turn, so no thread may run far ahead.
      std::unique_lock lock(commit_mutex_);
      committed_changed_.wait(lock, [&] { return piece < committed_ + lead_limit_ || error_; });
    }
    return piece < end_ && reader.claim(piece);
  }

  void commit(std::size_t piece, Sink::Commit result) {
    const std::scoped_lock lock(commit_mutex_);
    if (piece != committed_) {
      waiting_.emplace(piece, std::move(result));
      return;
    }
    while (true) {
      if (result) result();
      auto next = waiting_.extract(++committed_);
      if (!next) break;
      result = std::move(next.mapped());
    }
    committed_changed_.notify_all();
  }

  void beat(const Heartbeat& heartbeat) {
    const auto now = Clock::now();
    if (next_beat_ == Clock::time_point{}) next_beat_ = now + heartbeat_interval;
    if (now < next_beat_) return;
    next_beat_ = now + heartbeat_interval;
    try {
      heartbeat();
    } catch (...) {
      fail(0);
    }
  }

  /// Abandons this piece and all later ones. Earlier ones go on, since their error would win.
  void fail(std::size_t piece) {
    const std::scoped_lock lock(commit_mutex_);
    if (piece < end_) {
      end_ = piece;
      error_ = std::current_exception();
    }
    committed_changed_.notify_all();
  }

  Source& source_;
  Sink& sink_;
  const std::size_t lead_limit_;
  Clock::time_point next_beat_;
  std::atomic<std::size_t> end_ = std::numeric_limits<std::size_t>::max();

  std::mutex claim_mutex_;
  std::size_t claimed_ = 0;

  std::mutex commit_mutex_;
  std::condition_variable committed_changed_;
  std::size_t committed_ = 0;
  std::map<std::size_t, Sink::Commit> waiting_;
  std::exception_ptr error_;
};

}  // namespace

// Threads are started per call: there is no pool for fork() to orphan or for callers to share.
void drive(Source& source, Sink& sink, const Schedule& schedule) {
  std::size_t threads = std::max<std::size_t>(source.plan(sink.products_per_row()), 1);
  if (threads > 1) {
    threads = std::min(threads, schedule.threads != 0 ? schedule.threads : default_threads());
  }
  Crew crew(source, sink, threads);
  std::vector<std::thread> helpers;
  helpers.reserve(threads - 1);
  try {
    while (helpers.size() + 1 < threads) helpers.emplace_back([&] { crew.work(nullptr); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  crew.work(&schedule.heartbeat);
  for (std::thread& helper : helpers) helper.join();
  crew.rethrow();
}

}  // namespace sigmafit

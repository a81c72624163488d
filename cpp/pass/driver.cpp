#include "pass/driver.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/machine.hpp"

namespace sigmafit {
namespace {

/// One thread's path from the source to the sink.
class Pipeline {
 public:
  Pipeline(Source& source, Sink& sink) : reader_(source.reader()), worker_(sink.worker()) {}

  Sink::Commit process(const Piece& piece) {
    reader_->open(piece);
    worker_->start_piece(piece.number);
    if (worker_->consume_stored(*reader_)) return worker_->finish_piece();
    while (const Block* block = reader_->next()) {
      pulse();
      try {
        worker_->consume(*block);
      } catch (BadValue& bad) {
        reader_->locate(bad);
        throw;
      }
    }
    return worker_->finish_piece();
  }

 private:
  std::unique_ptr<Source::Reader> reader_;
  std::unique_ptr<Sink::Worker> worker_;
};

void drive_alone(Source& source, Sink& sink) {
  Pipeline pipeline(source, sink);
  for (Piece piece; source.claim(piece); ++piece.number) {
    if (piece.number > 0) pulse();
    if (const auto commit = pipeline.process(piece)) commit();
  }
}

/// The calling thread leads: it keeps a queue of claimed pieces filled, and works in between.
class WorkQueue {
 public:
  WorkQueue(Source& source, std::size_t threads) : source_(source), depth_(2 * threads) {}

  void lead(Pipeline& pipeline) {
    std::unique_lock lock(mutex_);
    while (!closed_ || !queue_.empty() || working_ > 0) {
      // Results wait in memory for their turn, so claims may not run far ahead of commits.
      if (!closed_ && queue_.size() < depth_ && claimed_ < committed_ + 3 * depth_) {
        claim(lock);
      } else if (!queue_.empty()) {
        work(lock, pipeline);
      } else if (progressed_.wait_for(lock, Pacer::interval) == std::cv_status::timeout) {
        beat(lock);
      }
    }
  }

  void follow(Pipeline& pipeline) {
    std::unique_lock lock(mutex_);
    while (true) {
      queued_more_.wait(lock, [&] { return closed_ || !queue_.empty(); });
      if (queue_.empty()) return;
      ++working_;
      work(lock, pipeline);
      --working_;
      progressed_.notify_one();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Thrown into the work on a piece whose result is no longer wanted.
  struct Abandoned : std::exception {};

  /// Runs a task outside the lock. Its failure counts as that of the given piece, but the caller's
  /// heartbeat stops all.
  template <class Task>
  bool attempt(Lock& lock, std::size_t piece, Task task) {
    lock.unlock();
    try {
      const Heartbeat stop_if_abandoned = [&] {
        if (piece >= end_) throw Abandoned();
      };
      const Pacer pacer(stop_if_abandoned);
      task();
      lock.lock();
      return true;
    } catch (...) {
      lock.lock();
      // A signal is delivered once, so it must not lose to an error that the caller recovers from.
      if (is_stopping() && !std::exchange(is_stopped_, true)) error_ = std::current_exception();
      fail(is_stopped_ ? 0 : piece);
      return false;
    }
  }

  /// If that fails, all pieces are abandoned.
  bool beat(Lock& lock) { return end_ > 0 && attempt(lock, 0, pulse); }

  void claim(Lock& lock) {
    Piece piece;
    piece.number = claimed_++;
    if (!beat(lock)) return;
    bool found = false;
    attempt(lock, piece.number, [&] { found = source_.claim(piece); });
    if (found && !closed_) {
      queue_.push_back(std::move(piece));
      queued_more_.notify_one();
    } else {
      closed_ = true;
      queued_more_.notify_all();
    }
  }

  void work(Lock& lock, Pipeline& pipeline) {
    const Piece piece = std::move(queue_.front());
    queue_.pop_front();
    Sink::Commit commit;
    if (!attempt(lock, piece.number, [&] { commit = pipeline.process(piece); })) return;
    finished_.emplace(piece.number, std::move(commit));

    // Only the thread that holds the next result commits, so commits never overlap.
    while (committed_ < end_) {
      const auto next = finished_.extract(committed_);
      if (!next || (next.mapped() && !attempt(lock, committed_, std::cref(next.mapped())))) return;
      ++committed_;
      progressed_.notify_one();
    }
  }

  /// Abandons this piece and all later ones. Earlier ones go on, since their error would win.
  void fail(std::size_t piece) {
    if (piece < end_) {
      end_ = piece;
      if (!is_stopped_) error_ = std::current_exception();
    }
    std::erase_if(queue_, [&](const Piece& queued) { return queued.number >= end_; });
    closed_ = true;
    queued_more_.notify_all();
    progressed_.notify_one();
  }

  Source& source_;
  const std::size_t depth_;
  std::mutex mutex_;
  std::condition_variable queued_more_, progressed_;
  std::deque<Piece> queue_;
  std::map<std::size_t, Sink::Commit> finished_;
  std::size_t claimed_ = 0, committed_ = 0;
  std::size_t working_ = 0;  ///< followers that hold a piece
  bool closed_ = false, is_stopped_ = false;
  std::atomic<std::size_t> end_ = std::numeric_limits<std::size_t>::max();
  std::exception_ptr error_;
};

/// Tasks as a source and a sink: a piece is one Block of no rows, whose `first_row` is the task.
class Tasks : public Source, public Sink {
 public:
  using Task = std::function<void(std::size_t)>;

  Tasks(std::size_t count, const std::function<Task()>& make_task)
      : count_(count), make_task_(make_task) {}

  [[nodiscard]] const Layout& layout() const override { return layout_; }
  std::size_t plan(std::size_t /*products_per_row*/) override { return count_; }
  bool claim(Piece& piece) override { return piece.number < count_; }
  [[nodiscard]] std::uint64_t progress() const override { return 0; }
  std::unique_ptr<Reader> reader() override { return std::make_unique<Numberer>(); }
  [[nodiscard]] std::size_t products_per_row() const override { return 1; }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Runner>(make_task_()); }

 private:
  struct Numberer : Reader {
    std::size_t open(const Piece& piece) override {
      block.first_row = piece.number;
      pending = &block;
      return 0;
    }
    const Block* next() override { return std::exchange(pending, nullptr); }

    Block block;
    const Block* pending = nullptr;
  };

  struct Runner : Worker {
    explicit Runner(Task task) : task(std::move(task)) {}
    void consume(const Block& block) override { task(block.first_row); }

    Task task;
  };

  std::size_t count_;
  const std::function<Task()>& make_task_;
  Layout layout_;
};

}  // namespace

std::size_t Schedule::most_threads() const { return threads != 0 ? threads : default_threads(); }

void run_tasks(std::size_t count,
               const std::function<std::function<void(std::size_t)>()>& make_task,
               const Schedule& schedule) {
  Tasks tasks(count, make_task);
  drive(tasks, tasks, schedule);
}

// Threads are started per call: there is no pool for fork() to orphan or for callers to share.
void drive(Source& source, Sink& sink, const Schedule& schedule) {
  std::size_t threads = source.plan(sink.products_per_row());
  if (threads > 1) threads = std::min(threads, schedule.most_threads());
  const Pacer pacer(schedule.heartbeat);
  if (threads <= 1) return drive_alone(source, sink);

  WorkQueue queue(source, threads);
  std::vector<Pipeline> pipelines;
  pipelines.reserve(threads);
  while (pipelines.size() < threads) pipelines.emplace_back(source, sink);
  std::vector<std::thread> helpers;
  helpers.reserve(threads - 1);
  try {
    for (std::size_t i = 1; i < threads; ++i)
      helpers.emplace_back([&, i] { queue.follow(pipelines[i]); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  queue.lead(pipelines[0]);
  for (std::thread& helper : helpers) helper.join();
  queue.rethrow();
}

}  // namespace sigmafit

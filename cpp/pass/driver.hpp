// Sources yield Blocks, sinks consume them, and one driver runs any pair.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/heartbeat.hpp"
#include "pass/block.hpp"

namespace sigmafit {

/// Each thread needs about this many products to repay its start.
constexpr std::size_t thread_products = 1'000'000;

/// A piece of wide data costs as much as a few hundred rows more, so fewer rows stay in one.
constexpr std::size_t fewest_rows_to_share = 800;

struct Piece {
  std::size_t number = 0;
  // For the source's own use.
  std::shared_ptr<const void> contents;
  std::uint64_t first_row = 0;
  std::size_t segment = 0, begin = 0, end = 0;
};

/// Rows in numbered pieces, whose boundaries depend on the input alone.
class Source {
 public:
  /// One thread's access to the source.
  class Reader {
   public:
    virtual ~Reader() = default;
    /// Returns its number of rows. May wait for the piece before it to be opened, which the driver
    /// guarantees to do.
    virtual std::size_t open(const Piece& piece) = 0;
    /// The piece's next block, valid until the next call; null after its last.
    virtual const Block* next() = 0;
    /// In place of its blocks, the whole piece with only so many columns decoded, if it can be had.
    virtual const StoredRows* stored_rows(std::size_t /*decoded*/) { return nullptr; }
    /// Says better where a value of the last block came from, by changing it or by throwing.
    virtual void locate(BadValue& /*bad*/) {}
  };

  virtual ~Source() = default;
  [[nodiscard]] virtual const Layout& layout() const = 0;
  /// After a pass, the same with the types that its later parts have shown.
  [[nodiscard]] virtual Layout final_layout() const { return layout(); }
  /// The number of rows, where that is known beforehand.
  [[nodiscard]] virtual std::optional<std::size_t> rows() const { return std::nullopt; }
  /// Sizes the pieces for a sink that spends this many products on a row, and returns how many
  /// threads the work is worth.
  virtual std::size_t plan(std::size_t products_per_row) = 0;
  /// Returns false past the last piece. Pieces are claimed in order on the calling thread, so a
  /// stream is read where it was opened, and where Ctrl-C can interrupt the wait.
  virtual bool claim(Piece& piece) = 0;
  /// Whether a second pass costs nothing but its arithmetic. Only then does `rewind` start over.
  [[nodiscard]] virtual bool is_in_memory() const { return false; }
  virtual void rewind() {}

  /// How much has been claimed, in rows or bytes.
  [[nodiscard]] virtual std::uint64_t progress() const = 0;
  virtual std::unique_ptr<Reader> reader() = 0;
};

class Sink {
 public:
  /// Hands a piece's result to the sink. Commits run in piece order, one at a time.
  using Commit = std::function<void()>;

  /// One thread's access to the sink.
  class Worker {
   public:
    virtual ~Worker() = default;
    virtual void start_piece(std::size_t /*number*/) {}
    virtual void consume(const Block& block) = 0;
    /// A short cut, which is tried first. Returns whether it has taken the whole piece.
    virtual bool consume_stored(Source::Reader& /*reader*/) { return false; }
    /// May return an empty Commit.
    virtual Commit finish_piece() { return {}; }
  };

  virtual ~Sink() = default;
  [[nodiscard]] virtual std::size_t products_per_row() const = 0;
  virtual std::unique_ptr<Worker> worker() = 0;
};

struct Schedule {
  std::size_t threads = 0;  ///< at most this many; 0 for `default_threads()`
  Heartbeat heartbeat;      ///< called on the calling thread alone

  [[nodiscard]] std::size_t most_threads() const;
};

/// Feeds every block to the sink. Neither the result nor the error thrown, which is that of the
/// earliest piece, depends on the number of threads. No thread outlives the call.
void drive(Source& source, Sink& sink, const Schedule& schedule);

/// Runs tasks 0 to `count` - 1 on the driver. Each thread calls `make_task` once for its own.
void run_tasks(std::size_t count,
               const std::function<std::function<void(std::size_t)>()>& make_task,
               const Schedule& schedule);

}  // namespace sigmafit

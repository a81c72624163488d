// The levels of a factor as 0, 1, 2, ...
#pragma once

#include <atomic>
#include <shared_mutex>

#include "base/buffer.hpp"
#include "pass/key_index.hpp"

namespace sigmafit {

/// Codes are handed out as threads come, so no result may depend on them.
class Codes {
 public:
  /// Codes for whatever comes.
  Codes() = default;
  /// Each of these labels has its place, and any other gets `otherwise`.
  Codes(const std::vector<std::string>& labels, double otherwise);

  /// Whether any other has come.
  [[nodiscard]] bool has_met_others() const { return has_met_others_; }

  // No coder may be running for these.
  [[nodiscard]] std::size_t size() const { return words_.size(); }
  [[nodiscard]] std::uint64_t word_of(std::size_t code) const { return words_.word(code); }
  [[nodiscard]] std::string label_of(std::size_t code) const {
    return levels_.label_of(word_of(code));
  }
  std::uint32_t add(std::string_view label);
  std::uint32_t add_whole_number(std::uint64_t word) { return words_.insert(word); }
  /// Keeps only these codes, which get their places as new ones.
  void keep(std::span<const std::uint32_t> codes);
  /// From now on, a new label gets `otherwise`.
  void close(double otherwise);

  /// One thread's access.
  class Coder {
   public:
    explicit Coder(Codes& codes) : codes_(codes), keys_(codes.levels_, codes.policy_) {}

    /// A missing key gets NaN, and an infinite one stays so.
    void code(const KeyColumn& keys, std::size_t rows, double* output);

   private:
    Codes& codes_;
    KeyCoder keys_;
    Buffer<std::uint64_t> words_;
    Buffer<std::uint32_t> ids_;
  };

 private:
  NewLevels policy_ = NewLevels::add;
  double otherwise_ = 0;
  std::atomic<bool> has_met_others_ = false;
  Levels levels_;
  std::shared_mutex mutex_;
  KeyIndex words_;
};

}  // namespace sigmafit

// The levels of a factor as 0, 1, 2, ...
#pragma once

#include <mutex>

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

  /// No coder may be running.
  [[nodiscard]] std::size_t size() const { return words_.size(); }
  [[nodiscard]] std::uint64_t word_of(std::size_t code) const { return words_.word(code); }
  [[nodiscard]] std::string label_of(std::size_t code) const {
    return levels_.label_of(word_of(code));
  }

  /// One thread's access.
  class Coder {
   public:
    explicit Coder(Codes& codes) : codes_(codes), keys_(codes.levels_, codes.policy_) {}

    /// A missing key gets NaN, and an infinite one stays so.
    void code(const KeyColumn& keys, std::size_t rows, double* output);

   private:
    Codes& codes_;
    KeyCoder keys_;
    KeyIndex known_;
    std::vector<double> known_codes_;
    Buffer<std::uint64_t> words_;
    Buffer<std::uint32_t> ids_;
  };

 private:
  double code_of(std::uint64_t word);

  NewLevels policy_ = NewLevels::add;
  double otherwise_ = 0;
  bool has_met_others_ = false;
  Levels levels_;
  std::mutex mutex_;
  KeyIndex words_;
};

}  // namespace sigmafit

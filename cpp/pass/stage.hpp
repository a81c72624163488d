// What sits between a source and a sink: a Block in, and a Block out.
#pragma once

#include "pass/driver.hpp"

namespace sigmafit {

class Stage {
 public:
  /// One thread's access to the stage.
  class Worker {
   public:
    virtual ~Worker() = default;
    /// Changes what the block points at. That stays valid until the next call.
    virtual void apply(Block& block) = 0;
    /// Restates a fault in the last output in terms of the input's rows and columns.
    virtual void trace_back(BadValue& /*bad*/) const {}
  };

  virtual ~Stage() = default;
  [[nodiscard]] virtual Layout layout_after(Layout input) const { return input; }
  [[nodiscard]] virtual std::size_t products_per_row() const = 0;
  /// Whether it gives a row for each that it takes.
  [[nodiscard]] virtual bool keeps_rows() const { return true; }
  /// Whether it may be given its rows a second time, after `start_over`.
  [[nodiscard]] virtual bool is_repeatable() const { return false; }
  virtual void start_over() {}
  virtual std::unique_ptr<Worker> worker() = 0;
};

/// A source as a stage leaves it, in the same pieces. Both must outlive it.
class StagedSource : public Source {
 public:
  StagedSource(Source& input, Stage& stage)
      : input_(input), stage_(stage), layout_(stage.layout_after(input.layout())) {}

  [[nodiscard]] const Layout& layout() const override { return layout_; }
  [[nodiscard]] Layout final_layout() const override {
    return stage_.layout_after(input_.final_layout());
  }
  [[nodiscard]] std::optional<std::size_t> rows() const override {
    return stage_.keeps_rows() ? input_.rows() : std::nullopt;
  }
  std::size_t plan(std::size_t products_per_row) override {
    return input_.plan(products_per_row + stage_.products_per_row());
  }
  bool claim(Piece& piece) override { return input_.claim(piece); }
  [[nodiscard]] bool is_in_memory() const override {
    return input_.is_in_memory() && stage_.is_repeatable();
  }
  void rewind() override {
    input_.rewind();
    stage_.start_over();
  }
  [[nodiscard]] std::uint64_t progress() const override { return input_.progress(); }
  std::unique_ptr<Reader> reader() override;

 private:
  Source& input_;
  Stage& stage_;
  Layout layout_;
};

}  // namespace sigmafit

#include "pass/stage.hpp"

#include <utility>

namespace sigmafit {
namespace {

class StagedReader : public Source::Reader {
 public:
  StagedReader(std::unique_ptr<Reader> input, std::unique_ptr<Stage::Worker> stage)
      : input_(std::move(input)), stage_(std::move(stage)) {}

  std::size_t open(const Piece& piece) override { return input_->open(piece); }

  const Block* next() override {
    while (const Block* input = input_->next()) {
      try {
        stage_->apply(block_ = *input);
      } catch (BadValue& bad) {
        input_->locate(bad);
        throw;
      }
      if (block_.rows > 0) return &block_;
    }
    return nullptr;
  }

  void locate(BadValue& bad) override {
    stage_->trace_back(bad);
    input_->locate(bad);
  }

 private:
  std::unique_ptr<Reader> input_;
  std::unique_ptr<Stage::Worker> stage_;
  Block block_;
};

}  // namespace

std::unique_ptr<Source::Reader> StagedSource::reader() {
  return std::make_unique<StagedReader>(input_.reader(), stage_.worker());
}

}  // namespace sigmafit

// From rows of variables and codes to their TermSums.
#pragma once

#include "moments/tallies.hpp"
#include "pass/codes.hpp"
#include "pass/driver.hpp"
#include "pass/screen.hpp"

namespace sigmafit {

/// A term before its levels are known: a product of variables within each cell of some factors.
struct TermShape {
  Monomial variables;
  std::vector<std::uint32_t> factors;  ///< rising
};

/// The cells of these factors alone are more than a model may have terms.
struct TooManyLevels : Fault {
  explicit TooManyLevels(std::vector<std::uint32_t> factors) : factors(std::move(factors)) {}

  std::vector<std::uint32_t> factors;
};

class TermSink : public Sink {
 public:
  /// `types` are those of the source's columns. Call it once.
  virtual TermSums take(const std::vector<std::shared_ptr<Codes>>& factors,
                        std::vector<ColumnType> types) = 0;
};

/// The predictors are the variables, and then a code for each factor. The layout must outlive it.
std::unique_ptr<TermSink> term_sink(const Layout& layout, const std::vector<TermShape>& terms,
                                    std::size_t factors, Missing missing);

TermSums accumulate_terms(Source& source, const std::vector<TermShape>& terms,
                          const std::vector<std::shared_ptr<Codes>>& factors, Missing missing,
                          const Schedule& schedule);

}  // namespace sigmafit

// Any source's rows in memory, for work that looks back at earlier rows.
#pragma once

#include "pass/driver.hpp"
#include "pass/screen.hpp"
#include "sources/arrays.hpp"

namespace sigmafit {

/// Every digit is kept. The segment's own types say nothing; those of the source's layout hold.
class CollectedRows {
 public:
  /// Throws BadValue as a fit would, but keeps rows with missing values.
  CollectedRows(Source& source, Missing missing, const Schedule& schedule);

  [[nodiscard]] Segment segment() const;

 private:
  class Collector;

  /// Per column. Low words stay empty until one is needed.
  struct Words {
    std::vector<double> hi, lo;
    void append(Column column, std::size_t rows);
  };

  std::vector<Words> columns_;
};

}  // namespace sigmafit

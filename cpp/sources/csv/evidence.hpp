// Looks through a whole file for the few cells that show how a column is written.
#pragma once

#include "pass/driver.hpp"
#include "sources/csv/cell.hpp"

namespace sigmafit {

struct Question {
  std::vector<CellFormat> formats;
  bool is_empty;  ///< the column has shown no value yet, so any cells will do
};

/// Per key of the source, which must be text: its first distinct cells; for each format the first
/// that it cannot read, and those of its least and greatest value; and for each two formats the
/// first that they read differently. Cells that no format reads say nothing, unless `is_empty`.
///
/// It stops once no column is empty or has more than one format left.
std::vector<std::vector<std::string>> find_evidence(Source& source,
                                                    const std::vector<Question>& questions,
                                                    const Schedule& schedule);

}  // namespace sigmafit

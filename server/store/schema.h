#pragma once

#include "base/status.h"
#include "server/store/database.h"

namespace pgresidue {

// Sets up the connection, and brings a new or older store to the current schema in one
// transaction. FAILED_PRECONDITION, with nothing written, if a newer release made the store.
// A migration ends with `index_runs`, which fills in what SQL cannot read from the stored messages.
absl::Status PrepareStore(Database& database, const std::function<absl::Status()>& index_runs);

// For a store that cannot be written: temporary tables stand in for those that its version lacks,
// and `index_findings` fills them.
absl::Status PrepareToRead(Database& database, const std::function<absl::Status()>& index_findings);

}  // namespace pgresidue

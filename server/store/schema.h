#pragma once

#include "base/status.h"
#include "server/store/database.h"

namespace pgresidue {

// Sets up the connection, and brings a new or older store to the current schema in one
// transaction. FAILED_PRECONDITION, with nothing written, if a newer release made the store.
absl::Status PrepareStore(Database& database);

}  // namespace pgresidue

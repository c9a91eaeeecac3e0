#pragma once

#include "pgresidue/v1/service.pb.h"

namespace pgresidue {

// How the finished run `later` differs from `earlier`.
v1::CompareRunsResponse Compare(const v1::Run& earlier, const v1::Run& later);

}  // namespace pgresidue

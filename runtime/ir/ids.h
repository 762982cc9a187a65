#pragma once

#include "runtime/support/id.h"

namespace copse::detail {

/// A recorded operation, by its position on the tape.
using NodeId = Id<struct NodeTag>;
/// A parameter as one graph uses it. See `BoundParameter`.
using ParameterId = Id<struct ParameterTag>;
/// A set of nodes that merge.
using BucketId = Id<struct BucketTag>;
/// An instruction, and the matrix that it yields, which has a row per merged node.
using ValueId = Id<struct ValueTag>;
/// A step of a plan.
using StepId = Id<struct StepTag>;

}  // namespace copse::detail

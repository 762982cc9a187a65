#pragma once

// The operations on one sample's values, with PyTorch's semantics. Each checks its arguments,
// records what to do and returns at once, and every one batches. A `dim` is an axis of the sample's
// own tensor, and a negative one counts from the last.
//
// Some ops are declared as `template <class = void>`, and are called like the others. Programs were
// written before those existed, and where one has a function of the same name, its own then wins.

#include <copse/ops/attention.h>
#include <copse/ops/autograd.h>
#include <copse/ops/custom.h>
#include <copse/ops/elementwise.h>
#include <copse/ops/indexing.h>
#include <copse/ops/linear_algebra.h>
#include <copse/ops/losses.h>
#include <copse/ops/reductions.h>
#include <copse/ops/shapes.h>

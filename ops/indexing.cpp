#include <copse/ops.h>

#include "ops/recording/broadcast.h"
#include "ops/recording/layout.h"
#include "ops/recording/rows.h"

namespace copse {

using namespace detail;

namespace {

/// The dims of a `gather` of `picked` positions along an axis of `whole`, or of the `scatter` back.
AxisDims around(const Shape& whole, int axis, Index picked) {
  return {size_of_axes(whole, 0, axis), narrow(whole[axis]),
          size_of_axes(whole, axis + 1, whole.rank()), narrow(picked)};
}

Argument indices_for(const Argument& x, Expr index) {
  const Argument indices = x.beside(index);
  indices.require_dtype(DType::int64, "the index");
  return indices;
}

Argument index_vector_for(const Argument& x, Expr index) {
  const Argument indices = indices_for(x, index);
  if (indices.rank() > 1) x.fail("the index must be a vector, but has shape {}", indices.shape());
  return indices;
}

/// That of a result which differs from `x` only in its extent along `axis`.
Batching batching_along(const Argument& x, int axis) {
  return axis == 0 && x.batching() != Batching::ragged ? Batching::rows : Batching::ragged;
}

void check_scatter(const Argument& x, Index size) {
  if (x.dtype() != DType::int64) x.require_real();
  if (size < 0) x.fail("size {} is negative", size);
}

/// The index of a `segment_` op.
Argument segments_for(const Argument& x, int dim, Expr index, Index size) {
  const int axis = x.true_axis(dim);
  const Argument indices = index_vector_for(x, index);
  if (indices.size() != x.shape()[axis]) {
    x.fail("got {} indices for dim {} of shape {} in sample {}", indices.size(), dim, x.shape(),
           x.sample());
  }
  check_scatter(x, size);
  return indices;
}

/// `index` as a constant. One that is computed is evaluated first.
Expr on_host(const Argument& index, CallSite site) {
  if (index.is_host_known()) return index;
  return index.recorder.graph().indices(Expr(index).to_vector<Index>(site));
}

Expr scatter(const Argument& x, int axis, const Argument& indices, Index size) {
  const Shape whole = with_extent(x.shape(), axis, size);
  return record(Op::scatter, {x, indices}, {whole, x.dtype()}, around(whole, axis, x.shape()[axis]),
                {}, batching_along(x, axis));
}

Argument mask_for(const Argument& x, Expr mask) {
  const Argument flags = x.beside(mask);
  flags.require_dtype(DType::boolean, "the mask");
  return flags;
}

}  // namespace

Expr index_select(Expr x, int dim, Expr index) {
  const Composite whole(x, "index_select", std::tie(x, dim, index));
  const int axis = whole.true_axis(dim);
  const Argument indices = index_vector_for(whole, index);
  if (axis == 0 && indices.is_host_known()) return pick_rows(whole, indices);
  const TensorType result{with_extent(whole.shape(), axis, indices.size()), whole.dtype()};
  const AxisDims dims = around(whole.shape(), axis, indices.size());
  if (axis == 0 && parameter_in(whole) != kNone) {
    return record_ragged({Op::lookup_computed}, {whole, indices}, result, Batching::rows, dims);
  }
  return record(Op::gather, {whole, indices}, result, dims, {}, batching_along(whole, axis));
}

Expr gather(Expr x, int dim, Expr index) {
  const Composite whole(x, "gather", std::tie(x, dim, index));
  const int axis = whole.true_axis(dim);
  const Argument indices = indices_for(whole, index);
  const Shape picked = indices.shape();
  Layout reached(whole.shape());
  for (int other = 0; other < whole.rank(); ++other) {
    if (picked.rank() != whole.rank() ||
        (other != axis && picked[other] > reached.extents[other])) {
      whole.fail("an index of shape {} does not fit shape {} along dim {}", picked, whole.shape(),
                 dim);
    }
    if (other != axis) reached.extents[other] = picked[other];
  }
  const Argument source = whole.beside(take(whole, reached));
  return record(Op::gather, {source, indices}, {picked, whole.dtype()},
                around(source.shape(), axis, picked[axis]));
}

Expr segment_sum(Expr x, int dim, Expr index, Index size) {
  const Composite source(x, "segment_sum", std::tie(x, dim, index, size));
  const Argument indices = segments_for(source, dim, index, size);
  const int axis = source.true_axis(dim);
  if (axis > 0 || !indices.is_host_known()) return scatter(source, axis, indices, size);
  return combine_rows(Op::segment_sum, source, indices, size);
}

template <class>
Expr segment_mean(Expr x, int dim, Expr index, Index size) {
  const Composite source(x, "segment_mean", std::tie(x, dim, index, size));
  source.require_real();
  const Expr sums = segment_sum(x, dim, index, size);
  Extents column(source.rank() - source.true_axis(dim), 1);
  column.front() = source.beside(index).size();
  const Expr ones = x.graph().full(shape_from(column), 1, source.dtype());
  return sums / maximum(segment_sum(ones, 0, index, size), 1);
}
template Expr segment_mean(Expr, int, Expr, Index);

template <class>
Expr segment_max(Expr x, int dim, Expr index, Index size, CallSite site) {
  const Expr segments = on_host(segments_for({x, "segment_max"}, dim, index, size), site);
  const Composite source(x, "segment_max", std::tie(x, dim, index, size));
  const Argument rows = source.beside(transpose(x, 0, dim));
  return transpose(combine_rows(Op::segment_max, rows, source.beside(segments), size), 0, dim);
}
template Expr segment_max(Expr, int, Expr, Index, CallSite);

template <class>
Expr segment_softmax(Expr x, int dim, Expr index, Index size, CallSite site) {
  const Expr segments = on_host(segments_for({x, "segment_softmax"}, dim, index, size), site);
  const Composite source(x, "segment_softmax", std::tie(x, dim, index, size));
  source.require_real();
  const Expr rows = as_rows(source.beside(transpose(x, 0, dim)));
  const auto of_own_segment = [&](Expr each) { return index_select(each, 0, segments); };
  const Expr weights = exp(rows - of_own_segment(segment_max(detach(rows), 0, segments, size)));
  return transpose(weights / of_own_segment(segment_sum(weights, 0, segments, size)), 0, dim);
}
template Expr segment_softmax(Expr, int, Expr, Index, CallSite);

Expr scatter_sum(Expr x, int dim, Expr index, Index size) {
  const Composite source(x, "scatter_sum", std::tie(x, dim, index, size));
  const Argument indices = indices_for(source, index);
  if (indices.shape() != source.shape()) {
    source.fail("the index has shape {}, but x has shape {} in sample {}", indices.shape(),
                source.shape(), source.sample());
  }
  check_scatter(source, size);
  return scatter(source, source.true_axis(dim), indices, size);
}

Expr index_add(Expr x, int dim, Expr index, Expr source) {
  const Composite whole(x, "index_add", std::tie(x, dim, index, source));
  const Expr added =
      segment_sum(whole.beside(source), dim, index, whole.shape()[whole.true_axis(dim)]);
  if (added.shape() != whole.shape()) {
    whole.fail("shapes {} and {} differ beyond dim {}", whole.shape(), source.shape(), dim);
  }
  return x + added;
}

Expr index_fill(Expr x, int dim, Expr index, Scalar value) {
  const Composite whole(x, "index_fill", std::tie(x, dim, index, value));
  const int axis = whole.true_axis(dim);
  const Index extent = whole.shape()[axis];
  const Expr listed = flatten(index_vector_for(whole, index));
  // What is out of range stays as it is, for the error to quote.
  const Expr positions = where(logical_and(listed < 0, listed >= -extent), listed + extent, listed);
  const Expr hits = segment_sum(x.graph().full(listed.shape(), 1), 0, positions, extent);
  Extents along_axis(whole.rank() - axis, 1);
  along_axis.front() = extent;
  return masked_fill(x, reshape(hits > 0, shape_from(along_axis)), value);
}

Expr masked_fill(Expr x, Expr mask, Scalar value) {
  const Composite whole(x, "masked_fill", std::tie(x, mask, value));
  return where(expand_as(mask_for(whole, mask), x),
               x.graph().full(whole.shape(), value, whole.dtype()), x);
}

// The shapes of the next three depend on a value, which they read. They make their `Composite` only
// after that, or it would put its name on the errors of whatever is recorded during the read.

Expr masked_select(Expr x, Expr mask, CallSite site) {
  const Argument whole(x, "masked_select");
  const Shape shape = common_shape(whole, whole.shape(), Expr(mask_for(whole, mask)));
  const std::vector<bool> flags = mask.to_vector<bool>(site);
  const Composite op(x, whole.op);
  std::vector<Index> positions;
  broadcast_layout(whole.beside(mask), shape).strides().walk([&](std::size_t i, std::size_t flag) {
    if (flags[flag]) positions.push_back(static_cast<Index>(i));
  });
  return index_select(flatten(expand(x, shape)), 0, x.graph().indices(positions));
}

Expr repeat_interleave(Expr x, Expr repeats, int dim, CallSite site) {
  const Argument whole(x, "repeat_interleave");
  const Index extent = whole.shape()[whole.true_axis(dim)];
  const Argument given = whole.beside(repeats);
  given.require_dtype(DType::int64, "repeats");
  if (given.rank() > 1 || (given.shape().size() != 1 && given.shape().size() != extent)) {
    whole.fail("repeats of shape {} do not fit dim {} of shape {}", given.shape(), dim,
               whole.shape());
  }
  std::vector<Index> counts = repeats.to_vector<Index>(site);
  if (counts.size() == 1) counts.resize(extent, Index{counts.front()});
  Index total = 0;
  for (const Index count : counts) {
    if (count < 0 || count > Shape::kMaxSize - total) {
      whole.fail("cannot repeat a position {} times, in sample {}", count,
                 whole.recorder.context().sample);
    }
    total += count;
  }
  std::vector<Index> positions;
  for (Index i = 0; i < extent; ++i) positions.insert(positions.end(), counts[i], i);
  const Composite op(x, whole.op);
  return index_select(x, dim, x.graph().indices(positions));
}

Expr one_hot(Expr x, Index classes, CallSite site) {
  const Argument indices = indices_for({x, "one_hot"}, x);
  if (classes == -1) {
    const std::vector<Index> values = x.to_vector<Index>(site);
    if (values.empty()) indices.fail("cannot tell the number of classes from no indices");
    classes = std::clamp<Index>(std::ranges::max(values), 0, Shape::kMaxSize) + 1;
  }
  const Composite op(x, indices.op, std::tie(x, classes));
  const Expr column = unsqueeze(x, -1);
  return scatter_sum(x.graph().full(column.shape(), 1, DType::int64), -1, column, classes);
}

SparseCoo sparse_coo(Expr indices, Expr values, const Shape& shape) {
  const Argument entries(values, "sparse_coo");
  const Shape coordinates = indices_for(entries, indices).shape();
  if (entries.rank() != 1 || coordinates != Shape{shape.rank(), entries.shape().size()}) {
    entries.fail("indices of shape {} and values of shape {} do not make a tensor of shape {}",
                 coordinates, entries.shape(), shape);
  }
  return {indices, values, shape};
}

Expr to_dense(const SparseCoo& x) {
  const Composite op(x.values, "to_dense", std::tie(x.indices, x.values, x.shape));
  sparse_coo(x.indices, x.values, x.shape);
  Graph& graph = x.values.graph();
  Expr positions = graph.zeros(op.shape(), DType::int64);
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    // Picking a zero with each coordinate checks it against its own axis.
    const Expr coordinates = select(x.indices, 0, axis);
    const Expr checked = index_select(graph.zeros({x.shape[axis]}, DType::int64), 0, coordinates);
    positions = positions * x.shape[axis] + coordinates + checked;
  }
  return reshape(segment_sum(x.values, 0, positions, x.shape.size()), x.shape);
}

}  // namespace copse

#include "ops/gradients/rules.h"

#include <utility>
#include <vector>

#include "runtime/ir/custom_kernel.h"
#include "runtime/ir/views.h"
#include "runtime/support/fail.h"

namespace copse::detail {

Operand GradientRules::gradient_of(std::size_t operand) {
  const auto x = primal_.operands;
  const Operand& y = primal_.result;
  const Operand& dy = primal_.upstream;
  const Widths width = x[operand].widths();
  using enum Op;

  switch (primal_.instruction.op) {
    case copy:
    case watch:
    case add:
    case add_number:
    case sum:
      return dy;
    case convert:
      return cast(dy, attributes_.dtype, attributes_.operand_dtype);
    case where:
      return operand == 0 ? map(where, {dy, constant(0), x[2]})
                          : map(where, {constant(0), dy, x[2]});

    case subtract:
      return operand == 0 ? dy : map(negate, {dy});
    case multiply:
      return map(multiply, {dy, x[1 - operand]});
    case divide: {
      const Operand quotient = map(divide, {dy, x[1]});
      return operand == 0 ? quotient : map(negate, {map(multiply, {quotient, y})});
    }
    case pow:
      return pow_gradient(operand);
    case minimum:
    case maximum:
      return extremum_gradient(operand);

    case multiply_by_number:
    case divide_by_number:
      return map(primal_.instruction.op, {dy});
    case leaky_relu:
      return map(multiply, {dy, map(leaky_relu_slope, {x[0]})});
    case elu:
      return map(multiply, {dy, map(elu_slope, {x[0]})});

    case subtract_from_number:
    case negate:
      return map(negate, {dy});
    case abs: {
      const Operand zero = constant(0);
      const Operand falling = map(where, {map(negate, {dy}), zero, compare(less, x[0], zero)});
      return map(where, {dy, falling, compare(less, zero, x[0])});
    }
    case relu:
      return map(relu_gradient, {y, dy});
    case sqrt:
      return map(divide, {dy, map(add, {y, y})});
    case rsqrt:
      return map(multiply, {times(dy, -0.5), map(multiply, {map(multiply, {y, y}), y})});
    case exp:
      return map(multiply, {dy, y});
    case log:
      return map(divide, {dy, x[0]});
    case log1p:
      return map(divide, {dy, map(add, {x[0], constant(1)})});
    case sin:
      return map(multiply, {dy, map(cos, {x[0]})});
    case cos:
      return map(negate, {map(multiply, {dy, map(sin, {x[0]})})});
    case atan:
      return map(divide, {dy, map(add, {map(multiply, {x[0], x[0]}), constant(1)})});
    case tanh:
      return map(tanh_gradient, {y, dy});
    case sigmoid:
      return map(sigmoid_gradient, {y, dy});
    case gelu:
      return map(multiply, {dy, map(gelu_slope, {x[0]})});

    case largest:
      return list_max_gradient();
    case cat:
      return part_of(dy, operand);
    case take_strided:
      return emit(add_strided, width, {dy});
    case add_strided:
      return emit(take_strided, width, {dy});
    case gather:
      return emit(scatter, width, {dy, x[1]});
    case scatter:
      return emit(gather, width, {dy, x[1]});

    case expand:
      return emit(reduce_sum, width, {dy});
    case reduce_sum:
      return emit(expand, width, {dy});
    case reduce_max:
      return reduce_max_gradient();
    case softmax:
    case attention_softmax:
      return map(softmax_gradient, {y, dy});
    case layer_norm:
      return layer_norm_gradient_of(operand);
    case log_softmax:
      return map(subtract, {dy, map(multiply, {map(exp, {y}), run_totals(dy)})});
    case cross_entropy:
      return emit(cross_entropy_gradient, width, {x[0], dy});

    case linear:
    case linear_transposed:
      return linear_gradient(operand);
    case matmul:
      return matmul_gradient(operand);
    case custom:
      return gradient_by_callback(operand);

    // These have no operands, have no gradient, are gone after merging, or are themselves
    // gradients. That of a computed lookup goes straight to the table, and a cell has a program for
    // its own.
    case input:
    case stored:
    case parameter:
    case lookup:
    case lookup_computed:
    case slice:
    case reshape:
    case take_rows:
    case pick_rows:
    case cat_rows:
    case segment_sum:
    case segment_max:
    case full:
    case dropout_mask:
    case equal:
    case less:
    case less_equal:
    case argmax:
    case topk:
    case call:
    case cell:
    case tanh_gradient:
    case sigmoid_gradient:
    case relu_gradient:
    case leaky_relu_slope:
    case elu_slope:
    case gelu_slope:
    case softmax_gradient:
    case layer_norm_gradient:
    case cross_entropy_gradient:
    case cell_gradient:
    case custom_gradient:
    case accumulate:
    case accumulate_outer:
      break;
  }
  fail("backward", "{} has no gradient", info(primal_.instruction.op).name);
}

Instruction GradientRules::like_primal(Op op, Widths widths) const {
  const Instruction& primal = primal_.instruction;
  return {.op = op,
          .rows = primal.rows,
          .width = widths.most,
          .first_word = primal.first_word,
          .shares_data = primal.shares_data,
          .starts = widths.starts,
          .first_dims = primal.first_dims,
          .attributes = {attributes_.dims, attributes_.dtype, attributes_.dtype},
          .origin = primal.origin};
}

Operand GradientRules::emit(Op op, Widths widths, std::initializer_list<Operand> operands) {
  return code_.emit(like_primal(op, widths), operands);
}

Widths GradientRules::converted(Widths widths, DType from, DType to) {
  const auto of_row = [&](std::uint32_t row) {
    return code_.width(widths, row) / floats_per_element(from) * floats_per_element(to);
  };
  if (is_wide(from) == is_wide(to)) return widths;
  return widths.starts == kNone ? of_row(0) : code_.add_widths(primal_.instruction.rows, of_row);
}

Operand GradientRules::map(Op op, std::initializer_list<Operand> operands) {
  return emit(op, operands.begin()->widths(), operands);
}

Operand GradientRules::constant(double value) {
  Instruction full = like_primal(Op::full, primal_.operands[0].widths());
  code_.share_data(full, fill_pattern(value, attributes_.dtype));
  return code_.emit(full, {});
}

Operand GradientRules::times(const Operand& x, double number) {
  Instruction product = like_primal(Op::multiply_by_number, x.widths());
  code_.share_data(product, fill_pattern(number, attributes_.dtype));
  return code_.emit(product, {x});
}

Operand GradientRules::compare(Op op, const Operand& a, const Operand& b) {
  Instruction comparison =
      like_primal(op, converted(a.widths(), attributes_.dtype, DType::boolean));
  comparison.attributes.dtype = DType::boolean;
  return code_.emit(comparison, {a, b});
}

Operand GradientRules::cast(const Operand& x, DType from, DType to) {
  Instruction conversion = like_primal(Op::convert, converted(x.widths(), from, to));
  conversion.attributes = {.dtype = to, .operand_dtype = from};
  return code_.emit(conversion, {x});
}

// At a base or a power of 0, the usual formulas would multiply 0 by an infinity. The slope there is
// 0, and putting 1 for the base gives just that.
Operand GradientRules::pow_gradient(std::size_t operand) {
  const Operand& base = primal_.operands[0];
  const Operand& power = primal_.operands[1];
  const Operand zero = constant(0);
  const Operand one = constant(1);
  if (operand == 0) {
    const Operand safe = map(Op::where, {one, base, compare(Op::equal, power, zero)});
    const Operand lowered = map(Op::pow, {safe, map(Op::subtract, {power, one})});
    return map(Op::multiply, {primal_.upstream, map(Op::multiply, {power, lowered})});
  }
  const Operand at_zero = map(Op::where, {one, base, compare(Op::less_equal, zero, power)});
  const Operand safe = map(Op::where, {at_zero, base, compare(Op::equal, base, zero)});
  return map(Op::multiply,
             {primal_.upstream, map(Op::multiply, {primal_.result, map(Op::log, {safe})})});
}

// As in PyTorch, two equal operands get half each.
Operand GradientRules::extremum_gradient(std::size_t operand) {
  const Operand& own = primal_.operands[operand];
  const Operand& other = primal_.operands[1 - operand];
  const Operand& dy = primal_.upstream;
  const Operand share = map(Op::where, {times(dy, 0.5), dy, compare(Op::equal, own, other)});
  const Operand lost = primal_.instruction.op == Op::maximum ? compare(Op::less, own, other)
                                                             : compare(Op::less, other, own);
  return map(Op::where, {constant(0), share, lost});
}

// The elements that equal the maximum share its gradient evenly.
Operand GradientRules::reduce_max_gradient() {
  const Operand& x = primal_.operands[0];
  const Operand is_top = compare(Op::equal, x, emit(Op::expand, x.widths(), {primal_.result}));
  const Operand winners = cast(is_top, DType::boolean, attributes_.dtype);
  const Operand count = emit(Op::reduce_sum, primal_.result.widths(), {winners});
  return map(Op::multiply,
             {winners, emit(Op::expand, x.widths(), {map(Op::divide, {primal_.upstream, count})})});
}

// Likewise the terms that equal it. The comparisons have a row for each term, and so are made by
// rules for a stand-in primal with those rows.
Operand GradientRules::list_max_gradient() {
  const Operand& lists = primal_.operands[0];
  std::vector<std::uint32_t> owners, starts;
  for (std::uint32_t row = 0; row < primal_.instruction.rows; ++row) {
    starts.push_back(narrow(owners.size()));
    owners.insert(owners.end(), code_.list(lists, row).size(), row);
  }
  if (owners.empty()) return primal_.upstream;
  const Primal per_term{.instruction = code_.take_rows(primal_.instruction, owners)};
  GradientRules terms(code_, per_term);
  const Operand x = code_.gather(
      owners.size(), per_term.instruction.widths(),
      [&](std::uint32_t i) { return code_.list(lists, owners[i])[i - starts[owners[i]]]; });
  const Operand is_top = terms.compare(Op::equal, x, code_.take_rows(primal_.result, owners));
  const Operand winners = terms.cast(is_top, DType::boolean, attributes_.dtype);

  const std::span<Ref> refs = code_.new_refs(owners.size());
  for (std::uint32_t i = 0; i < refs.size(); ++i) refs[i] = code_.ref(winners, i);
  const Operand count = map(Op::sum, {code_.lists_operand(refs, starts, lists.widths())});
  return terms.map(Op::divide,
                   {terms.map(Op::multiply, {winners, code_.take_rows(primal_.upstream, owners)}),
                    code_.take_rows(count, owners)});
}

Operand GradientRules::layer_norm_gradient_of(std::size_t operand) {
  const auto x = primal_.operands;
  const Operand& dy = primal_.upstream;
  if (operand == 2) return dy;
  // The normalised value is computed again, which costs less than storing it.
  if (operand == 1) return map(Op::multiply, {dy, map(Op::layer_norm, {x[0]})});
  return map(Op::layer_norm_gradient, {x[0], x.size() == 1 ? dy : map(Op::multiply, {dy, x[1]})});
}

// Each element becomes the sum of its run.
Operand GradientRules::run_totals(const Operand& x) {
  const Instruction& primal = primal_.instruction;
  const auto of_row = [&](std::uint32_t row) {
    return code_.dims(primal, row).runs().count * floats_per_element(attributes_.dtype);
  };
  const Widths totals = primal.is_ragged() ? code_.add_widths(primal.rows, of_row) : of_row(0);
  return emit(Op::expand, x.widths(), {emit(Op::reduce_sum, totals, {x})});
}

// Operands are asked for in order, so it goes on from where the last call left off.
Operand GradientRules::part_of(const Operand& joined, std::size_t operand) {
  const auto passed =
      primal_.operands.first(operand).subspan(std::exchange(parts_passed_, operand));
  const Instruction& primal = primal_.instruction;
  if (!primal.is_ragged()) {
    for (const Operand& earlier : passed) column_ += earlier.width;
    return joined.columns(column_, primal_.operands[operand].width);
  }
  columns_.resize(primal.rows);
  return code_.gather(primal.rows, primal_.operands[operand].widths(), [&](std::uint32_t row) {
    for (const Operand& earlier : passed) columns_[row] += code_.width(earlier.widths(), row);
    const Ref start = code_.ref(joined, row);
    const bool is_empty = code_.width(primal_.operands[operand].widths(), row) == 0;
    return is_empty ? start : code_.advance(start, columns_[row]);
  });
}

Operand GradientRules::linear_gradient(std::size_t operand) {
  const LinearView linear(primal_.instruction, primal_.operands);
  if (&primal_.operands[operand] == linear.bias) return primal_.upstream;
  if (linear_input_gradient_ == kNone) {
    Instruction back =
        like_primal(linear.transposed ? Op::linear : Op::linear_transposed, linear.depth);
    back.parameter = linear.weight;
    back.attributes.dims = ProductDims{1, primal_.instruction.width, linear.depth};
    linear_input_gradient_ = code_.append(back, {&primal_.upstream, 1});
  }
  return part_of(code_.whole(linear_input_gradient_), operand);
}

// For y = a b, these are dy b' and a' dy. No transpose is ever stored: the kernels read either
// order, and for an operand that is stored transposed, the two factors change places.
Operand GradientRules::matmul_gradient(std::size_t operand) {
  struct Factor {
    Operand value;
    MatrixOrder order;
    Factor transposed() const { return {value, order.flipped()}; }
  };
  const ProductOrders& orders = attributes_.orders;
  const Factor a{primal_.operands[0], orders.left}, b{primal_.operands[1], orders.right};
  const Factor dy{primal_.upstream, orders.result};
  const MatrixOrder own = operand == 0 ? a.order : b.order;
  const Factor left = operand == 0 ? dy : a.transposed(),
               right = operand == 0 ? b.transposed() : dy;
  const Factor first = own.transposed ? right.transposed() : left;
  const Factor second = own.transposed ? left.transposed() : right;
  const auto dims_of = [&](std::uint32_t row) {
    const auto [m, k, n, count] = code_.dims(primal_.instruction, row).product();
    ProductDims dims = operand == 0 ? ProductDims{m, n, k, count} : ProductDims{k, m, n, count};
    if (own.transposed) std::swap(dims.m, dims.n);
    return Dims(dims);
  };

  Instruction product = like_primal(Op::matmul, primal_.operands[operand].widths());
  product.attributes.orders = {first.order, second.order, {.interleaved = own.interleaved}};
  if (product.is_ragged()) {
    product.first_dims = code_.add_data(dims_of(0).words());
    for (std::uint32_t row = 1; row < product.rows; ++row) code_.add_data(dims_of(row).words());
  } else {
    product.attributes.dims = dims_of(0);
  }
  return code_.emit(product, {first.value, second.value});
}

Operand GradientRules::gradient_by_callback(std::size_t operand) {
  const CustomKernel& kernel = *attributes_.custom;
  if (!kernel.has_gradient()) {
    fail("backward", "'{}' has no backward function; detach its inputs", attributes_.name);
  }
  Instruction gradient = like_primal(Op::custom_gradient, primal_.operands[operand].width);
  gradient.attributes = {.dtype = kernel.input_dtype(operand),
                         .differentiated_input = narrow(operand),
                         .custom = &kernel};
  std::vector<Operand> operands(primal_.operands.begin(), primal_.operands.end());
  operands.insert(operands.end(), {primal_.result, primal_.upstream});
  return code_.whole(code_.append(gradient, operands));
}

}  // namespace copse::detail

// How the ops of `fixtures/cases.py` are written in Copse. A key is a function's name, and after a
// slash which of its forms.

#include "tests/ops/hypotenuse.h"
#include "tests/ops/op_case.h"

namespace copse {
namespace {

struct Arguments {
  std::span<const Expr> inputs;
  const OpCase::Sample& sample;
  const std::vector<Parameter>& parameters;

  Expr operator[](std::size_t i) const { return inputs[i]; }
  std::optional<Expr> optional(std::size_t i) const {
    return i < inputs.size() ? std::optional(inputs[i]) : std::nullopt;
  }
  std::vector<Expr> every_other(std::size_t first) const {
    std::vector<Expr> picked;
    for (std::size_t i = first; i < inputs.size(); i += 2) picked.push_back(inputs[i]);
    return picked;
  }
  Expr weight() const { return to(inputs[0].graph().parameter(parameters[0]), inputs[0].dtype()); }

  Scalar c() const { return sample.numbers.at("c"); }
  double real(const char* name) const { return sample.numbers.at(name).real(); }
  Index index(const char* name = "index") const { return sample.numbers.at(name).integer(); }
  bool flag(const char* name) const { return index(name) != 0; }
  int dim(const char* name = "dim") const { return static_cast<int>(index(name)); }
  std::optional<int> optional_dim() const {
    return sample.numbers.contains("dim") ? std::optional(dim()) : std::nullopt;
  }
  IndexList dims() const { return {std::span(sample.lists.at("dims"))}; }
  AttentionOptions attention() const {
    AttentionOptions options{
        .heads = index("heads"), .mask = optional(3), .causal = flag("causal")};
    if (sample.numbers.contains("scale")) options.scale = real("scale");
    return options;
  }
  Reduction reduction() const {
    const std::string& name = sample.words.at("reduction");
    return name == "none" ? Reduction::none : name == "mean" ? Reduction::mean : Reduction::sum;
  }
};

const Traced<3>& traced_cell() {
  static const Traced<3> cell(
      [](Expr x, Expr y, Expr order) { return tanh(x) * index_select(y, 0, order) + 1; });
  return cell;
}

Expr without_gradient(Expr x) {
  const NoGrad scope(x.graph());
  return slice(x, 0, 0, 5);
}

using A = const Arguments&;

const std::map<std::string, Expr (*)(A)>& spellings() {
  static const std::map<std::string, Expr (*)(A)> table{
      {"neg", [](A a) { return neg(a[0]); }},
      {"abs", [](A a) { return abs(a[0]); }},
      {"exp", [](A a) { return exp(a[0]); }},
      {"sin", [](A a) { return sin(a[0]); }},
      {"cos", [](A a) { return cos(a[0]); }},
      {"tan", [](A a) { return tan(a[0]); }},
      {"atan", [](A a) { return atan(a[0]); }},
      {"tanh", [](A a) { return tanh(a[0]); }},
      {"sigmoid", [](A a) { return sigmoid(a[0]); }},
      {"relu", [](A a) { return relu(a[0]); }},
      {"sqrt", [](A a) { return sqrt(a[0]); }},
      {"rsqrt", [](A a) { return rsqrt(a[0]); }},
      {"elu", [](A a) { return elu(a[0], a.c().real()); }},
      {"log", [](A a) { return log(a[0]); }},
      {"log1p", [](A a) { return log1p(a[0]); }},
      {"gelu", [](A a) { return gelu(a[0]); }},
      {"silu", [](A a) { return silu(a[0]); }},
      {"hardswish", [](A a) { return hardswish(a[0]); }},
      {"logical_not", [](A a) { return logical_not(a[0]); }},
      {"leaky_relu", [](A a) { return leaky_relu(a[0], a.c().real()); }},
      {"softplus", [](A a) { return softplus(a[0], a.real("beta"), a.real("threshold")); }},
      {"add", [](A a) { return a[0] + a[1]; }},
      {"add/scalar", [](A a) { return a[0] + a.c(); }},
      {"sub", [](A a) { return a[0] - a[1]; }},
      {"sub/scalar", [](A a) { return a[0] - a.c(); }},
      {"mul", [](A a) { return a[0] * a[1]; }},
      {"mul/scalar", [](A a) { return a[0] * a.c(); }},
      {"div", [](A a) { return a[0] / a[1]; }},
      {"div/scalar", [](A a) { return a[0] / a.c(); }},
      {"sub/from scalar", [](A a) { return a.c() - a[0]; }},
      {"div/of scalar", [](A a) { return a.c() / a[0]; }},
      {"mul/square", [](A a) { return a[0] * a[0]; }},
      {"pow/scalar", [](A a) { return pow(a[0], a.c()); }},
      {"eq/scalar", [](A a) { return eq(a[0], a.c()); }},
      {"pow", [](A a) { return pow(a[0], a[1]); }},
      {"minimum", [](A a) { return minimum(a[0], a[1]); }},
      {"maximum", [](A a) { return maximum(a[0], a[1]); }},
      {"eq", [](A a) { return eq(a[0], a[1]); }},
      {"ne", [](A a) { return ne(a[0], a[1]); }},
      {"logical_and", [](A a) { return logical_and(a[0], a[1]); }},
      {"logical_or", [](A a) { return logical_or(a[0], a[1]); }},
      {"lt", [](A a) { return a[0] < a[1]; }},
      {"le", [](A a) { return a[0] <= a[1]; }},
      {"gt", [](A a) { return a[0] > a[1]; }},
      {"ge", [](A a) { return a[0] >= a[1]; }},
      {"clamp", [](A a) { return clamp(a[0], a[1], a[2]); }},
      {"clamp/scalar", [](A a) { return clamp(a[0], -a.c().real(), a.c()); }},
      {"where", [](A a) { return where(a[0], a[1], a[2]); }},
      {"to", [](A a) { return to(a[0], dtype_named(a.sample.words.at("dtype"))); }},
      {"dropout", [](A a) { return dropout(a[0], a.c().real(), a.flag("training")); }},

      {"sum", [](A a) { return sum(a[0], a.dims(), a.flag("keepdim")); }},
      {"mean", [](A a) { return mean(a[0], a.dims(), a.flag("keepdim")); }},
      {"norm", [](A a) { return norm(a[0], a.dims(), a.flag("keepdim")); }},
      {"logsumexp", [](A a) { return logsumexp(a[0], a.dims(), a.flag("keepdim")); }},
      {"max", [](A a) { return max(a[0], a.dims(), a.flag("keepdim")); }},
      {"min", [](A a) { return min(a[0], a.dims(), a.flag("keepdim")); }},
      {"var", [](A a) { return var(a[0], a.dims(), 1, a.flag("keepdim")); }},
      {"var/correction", [](A a) { return var(a[0], 1, a.c().real()); }},
      {"argmax", [](A a) { return argmax(a[0], a.optional_dim(), a.flag("keepdim")); }},
      {"argmin", [](A a) { return argmin(a[0], a.optional_dim(), a.flag("keepdim")); }},
      {"softmax", [](A a) { return softmax(a[0], a.dim()); }},
      {"log_softmax", [](A a) { return log_softmax(a[0], a.dim()); }},
      {"row_sum", [](A a) { return row_sum(a[0]); }},
      {"col_sum", [](A a) { return col_sum(a[0]); }},
      {"squared_frobenius", [](A a) { return squared_frobenius(a[0]); }},
      {"euclidean_distance", [](A a) { return euclidean_distance(a[0], a[1], a.dim()); }},
      {"standardize", [](A a) { return standardize(a[0], a.dims(), a.c().real()); }},
      {"layer_norm", [](A a) { return layer_norm(a[0], {19}); }},
      {"layer_norm/affine", [](A a) { return layer_norm(a[0], a[1].shape(), a[1], a[2]); }},
      {"sum/list", [](A a) { return sum(a.inputs); }},
      {"mean/list", [](A a) { return mean(a.inputs); }},
      {"max/list", [](A a) { return max(a.inputs); }},
      {"softmax/list", [](A a) { return stack(softmax(a.inputs)); }},
      {"sum/maybe empty",
       [](A a) { return sum(a[0].graph(), a.inputs, {3}) + sum(a[0].graph(), {}, {3}); }},
      {"topk/values", [](A a) { return topk(a[0], a.index(), a.dim()).values; }},
      {"topk/indices", [](A a) { return topk(a[0], a.index(), a.dim()).indices; }},
      {"cosine_similarity", [](A a) { return cosine_similarity(a[0], a[1], a.dim()); }},
      {"scaled_dot_product_attention",
       [](A a) { return scaled_dot_product_attention(a[0], a[1], a[2], a.attention()); }},
      {"attention", [](A a) { return attention(a[0], a.every_other(1), a.every_other(2)); }},

      {"reshape", [](A a) { return reshape(a[0], a.dims()); }},
      {"view", [](A a) { return view(a[0], a.dims()); }},
      {"permute", [](A a) { return permute(a[0], a.dims()); }},
      {"expand", [](A a) { return expand(a[0], a.dims()); }},
      {"flatten", [](A a) { return flatten(a[0], a.dim("first"), a.dim("last")); }},
      {"flatten_last", [](A a) { return flatten_last(a[0], a.dim("count")); }},
      {"squeeze", [](A a) { return squeeze(a[0], a.dim()); }},
      {"unsqueeze", [](A a) { return unsqueeze(a[0], a.dim()); }},
      {"t", [](A a) { return t(a[0]); }},
      {"transpose", [](A a) { return transpose(a[0], a.dim("dim0"), a.dim("dim1")); }},
      {"expand_as", [](A a) { return expand_as(a[0], a[1]); }},
      {"select", [](A a) { return select(a[0], a.dim(), a.index()); }},
      {"slice",
       [](A a) { return slice(a[0], a.dim(), a.index("start"), a.index("end"), a.index("step")); }},
      {"slice/overlapping", [](A a) { return slice(a[0], 0, 0, 9) * slice(a[0], 0, 4, 13); }},
      {"split", [](A a) { return split<3>(a[0])[2] * split<3>(a[0])[0]; }},
      {"split/columns", [](A a) { return split<3>(a[0], -1)[2] * split<3>(a[0], 1)[0]; }},
      {"cat", [](A a) { return cat(a.inputs, a.dim()); }},
      {"cat/pair", [](A a) { return cat(a[0], a[1]); }},
      {"stack", [](A a) { return stack(a.inputs, a.dim()); }},

      {"index_select", [](A a) { return index_select(a[0], a.dim(), a[1]); }},
      {"gather", [](A a) { return gather(a[0], a.dim(), a[1]); }},
      {"segment_sum", [](A a) { return segment_sum(a[0], a.dim(), a[1], a.index("size")); }},
      {"segment_mean", [](A a) { return segment_mean(a[0], a.dim(), a[1], a.index("size")); }},
      {"segment_max", [](A a) { return segment_max(a[0], a.dim(), a[1], a.index("size")); }},
      {"segment_softmax",
       [](A a) { return segment_softmax(a[0], a.dim(), a[1], a.index("size")); }},
      {"index_select/of table",
       [](A a) { return a[0] * index_select(a[0].graph().parameter(a.parameters[0]), 0, a[1]); }},
      {"scatter_sum", [](A a) { return scatter_sum(a[0], a.dim(), a[1], a.index("size")); }},
      {"index_add", [](A a) { return index_add(a[0], a.dim(), a[1], a[2]); }},
      {"index_fill", [](A a) { return index_fill(a[0], a.dim(), a[1], a.c()); }},
      {"masked_fill", [](A a) { return masked_fill(a[0], a[1], a.c()); }},
      {"masked_select", [](A a) { return masked_select(a[0], a[1]); }},
      {"repeat_interleave", [](A a) { return repeat_interleave(a[0], a[1], a.dim()); }},
      {"one_hot", [](A a) { return one_hot(a[0], a.index("size")); }},
      {"to_dense",
       [](A a) {
         return to_dense({a[0], a[1], Shape(a.dims().values())});
       }},
      {"sparse_coo",
       [](A a) { return to_dense(sparse_coo(a[0], a[1], Shape(a.dims().values()))); }},

      {"cross_entropy/label", [](A a) { return cross_entropy(a[0], a.index()); }},
      {"cross_entropy",
       [](A a) {
         return cross_entropy(a[0], a[1], a.optional(2), a.reduction(), a.index("ignore_index"));
       }},
      {"nll_loss",
       [](A a) {
         return nll_loss(a[0], a[1], a.optional(2), a.reduction(), a.index("ignore_index"));
       }},
      {"nll_loss/label", [](A a) { return nll_loss(a[0], a.index()); }},
      {"kl_div", [](A a) { return kl_div(a[0], a[1], a.reduction(), a.flag("log_target")); }},
      {"soft_nll_loss", [](A a) { return soft_nll_loss(a[0], a[1]); }},
      {"mse_loss", [](A a) { return mse_loss(a[0], a[1], a.reduction()); }},
      {"l1_loss", [](A a) { return l1_loss(a[0], a[1], a.reduction()); }},
      {"smooth_l1_loss",
       [](A a) { return smooth_l1_loss(a[0], a[1], a.reduction(), a.real("beta")); }},
      {"binary_cross_entropy_with_logits",
       [](A a) {
         return binary_cross_entropy_with_logits(a[0], a[1], a.optional(2), a.reduction());
       }},

      {"linear", [](A a) { return linear(a[0], a.parameters[0], a.parameters[1]); }},
      {"linear/no bias", [](A a) { return linear(a[0], a.parameters[0]); }},
      {"linear/parts", [](A a) { return linear(cat(a.inputs), a.parameters[0], a.parameters[1]); }},
      {"matmul/by weight", [](A a) { return matmul(a[0], a.weight()); }},
      {"matmul/by transposed weight", [](A a) { return matmul(a[0], t(a.weight())); }},
      {"matmul/of weight", [](A a) { return matmul(a.weight(), a[0]); }},
      {"matmul/both ways", [](A a) { return matmul(tanh(matmul(a.weight(), a[0])), a.weight()); }},
      {"matmul", [](A a) { return matmul(a[0], a[1]); }},
      {"mm", [](A a) { return mm(a[0], a[1]); }},
      {"bmm", [](A a) { return bmm(a[0], a[1]); }},
      {"dot", [](A a) { return dot(a[0], a[1]); }},
      {"outer", [](A a) { return outer(a[0], a[1]); }},
      {"cross", [](A a) { return cross(a[0], a[1], a.dim()); }},
      {"diag", [](A a) { return diag(a[0], a.index()); }},
      {"inv", [](A a) { return inv(a[0]); }},
      {"logdet", [](A a) { return logdet(a[0]); }},
      {"cholesky", [](A a) { return cholesky(a[0]); }},
      {"cholesky/of gram", [](A a) { return cholesky(mm(a[0], t(a[0]))); }},
      {"pinv", [](A a) { return pinv(a[0], a.c().real()); }},
      {"cholesky_solve", [](A a) { return cholesky_solve(a[0], a[1], a.flag("upper")); }},

      {"Graph::parameter", [](A a) { return a[0] * a.weight(); }},
      {"Graph::lookup", [](A a) { return a[0] * a[0].graph().lookup(a.parameters[0], a.index()); }},
      {"Graph::lookup/ids",
       [](A a) {
         return a[0] * a[0].graph().lookup(a.parameters[0], a.sample.inputs[1].values<Index>());
       }},
      {"Graph::lookup/computed",
       [](A a) { return a[0] * a[0].graph().lookup(a.parameters[0], abs(a[1])); }},
      {"Graph::full", [](A a) { return a[0] * a[0].graph().full({5}, a.c(), a[0].dtype()); }},
      {"Traced",
       [](A a) {
         return traced_cell()(a[0], a[1], a[0].graph().indices({4, 3, 2, 1, 0}));
       }},
      {"CustomOp", [](A a) { return hypotenuse(a[0], a[1]); }},
      {"detach", [](A a) { return a[0] * detach(a[0]); }},
      {"with_grad", [](A a) { return a[0] * with_grad(a[0]); }},
      {"NoGrad", [](A a) { return a[0] * without_gradient(a[0]); }},
      {"retain_grad", [](A a) { return retain_grad(a[0]); }},
      {"on_grad", [](A a) { return on_grad(a[0], [](const Tensor&) {}); }},
      {"debug_grad", [](A a) { return debug_grad(a[0], [](const Tensor&, bool, bool) {}); }},
      {"assign", [](A a) { return assign(a[0], a[1]); }},
  };
  return table;
}

}  // namespace

Expr record_op(const OpCase& op, std::size_t sample, std::span<const Expr> inputs) {
  return spellings().at(op.op)({inputs, op.samples[sample], op.parameters});
}

std::vector<std::string> spelt_ops() {
  std::vector<std::string> names;
  for (const auto& [name, spelling] : spellings()) names.push_back(name);
  return names;
}

}  // namespace copse

#include <copse/layers.h>

#include "nn/layers/parts.h"
#include "runtime/support/access.h"
#include "runtime/tensors/parameter_state.h"

namespace copse {

Linear::Linear(ParameterSet& parameters, const std::string& name, Index inputs, Index outputs,
               const LinearOptions& options)
    : weight(parameters.add(name + ".weight", {outputs, inputs}, detail::scaled_for(inputs))),
      bias(options.bias ? parameters.add(name + ".bias", {outputs}, detail::scaled_for(inputs))
                        : Parameter(name + ".bias", Tensor(Shape{0, 0}))) {}

Expr Linear::operator()(Expr x) const {
  return detail::state_of(bias)->shape.rank() == 1 ? linear(x, weight, bias) : linear(x, weight);
}

}  // namespace copse

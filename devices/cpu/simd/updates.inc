// The optimizers' arithmetic.

double run_squared_norm(std::span<const float> values) {
  const float fast = sum_of(values, [](Vector x) COPSE_LAMBDA { return x * x; });
  if (std::isfinite(fast)) return fast;
  // Large but finite gradients can overflow a float's sum. They must be clipped, and not taken for
  // infinite, so they are added again in double precision.
  return reference_kernels().squared_norm(values);
}

/// Updates `count` elements from `i` on, at most a vector of them.
template <UpdateRule::Kind Kind>
HWY_INLINE void update_vector(const UpdateTask& task, const UpdateRule& rule, std::size_t i,
                              std::size_t count) {
  const auto read = [&](const float* array)
                        COPSE_LAMBDA { return load_part<1>(array + i, 0, count); };
  const auto write = [&](float* array, Vector value) COPSE_LAMBDA {
    store_part<1>(value, array + i, 0, count);
    return value;
  };
  const Vector weight = read(task.weight);
  const Vector gradient =
      hn::MulAdd(splat(rule.l2), weight, read(task.gradient) * splat(task.gradient_scale));

  Vector direction = gradient;
  if constexpr (Kind == UpdateRule::Kind::momentum) {
    direction =
        write(task.first_moment, hn::MulAdd(splat(rule.beta1), read(task.first_moment), gradient));
  } else if constexpr (Kind == UpdateRule::Kind::adagrad) {
    const Vector squares =
        write(task.first_moment, hn::MulAdd(gradient, gradient, read(task.first_moment)));
    direction = gradient / (hn::Sqrt(squares) + splat(rule.epsilon));
  } else if constexpr (Kind == UpdateRule::Kind::adam) {
    const auto blend = [&](float* moment, float beta, Vector sample) COPSE_LAMBDA {
      return write(moment, hn::MulAdd(splat(beta), read(moment), splat(1 - beta) * sample));
    };
    const Vector first = blend(task.first_moment, rule.beta1, gradient);
    const Vector second = blend(task.second_moment, rule.beta2, gradient * gradient);
    direction = first * splat(rule.first_correction) /
                hn::MulAdd(hn::Sqrt(second), splat(rule.second_correction), splat(rule.epsilon));
  }
  write(task.weight,
        hn::NegMulAdd(splat(rule.learning_rate), direction, weight * splat(rule.shrink)));
  write(task.gradient, splat(0));
}

template <UpdateRule::Kind Kind>
void update_by(const UpdateTask& shared_task) {
  // Local copies, so that the compiler need not load their fields again after each store.
  const UpdateTask task = shared_task;
  const UpdateRule rule = task.rule;
  std::size_t i = 0;
  for (; i + kLanes <= task.size; i += kLanes) update_vector<Kind>(task, rule, i, kLanes);
  if (i < task.size) update_vector<Kind>(task, rule, i, task.size - i);
}

void run_update(const UpdateTask& task) {
  switch (task.rule.kind) {
    case UpdateRule::Kind::sgd:
      return update_by<UpdateRule::Kind::sgd>(task);
    case UpdateRule::Kind::momentum:
      return update_by<UpdateRule::Kind::momentum>(task);
    case UpdateRule::Kind::adagrad:
      return update_by<UpdateRule::Kind::adagrad>(task);
    case UpdateRule::Kind::adam:
      return update_by<UpdateRule::Kind::adam>(task);
  }
}

target_sources(copse PRIVATE
  code.cpp dropout_mask.cpp gradient_rules.cpp trace.cpp
  record_calls.cpp record_elementwise.cpp record_products.cpp record_reductions.cpp record_shapes.cpp
  record_sources.cpp
  cpu/tuned_kernels.cpp host/packing.cpp host/step_runner.cpp reference/reference_kernels.cpp)

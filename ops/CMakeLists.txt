target_sources(copse PRIVATE
  broadcast.cpp code.cpp custom_op.cpp decompositions.cpp gradient_rules.cpp
  inspect_tape.cpp layout.cpp trace.cpp
  record.cpp record_activations.cpp record_autograd.cpp record_calls.cpp record_elementwise.cpp
  record_indexing.cpp record_joins.cpp record_losses.cpp record_products.cpp record_reductions.cpp
  record_shapes.cpp record_sources.cpp
  cpu/tuned_kernels.cpp
  host/float64_products.cpp host/moves.cpp host/packing.cpp host/step_runner.cpp
  reference/plain_rows.cpp reference/reference_kernels.cpp)

# Highway includes this file again for each instruction set.
set_source_files_properties(cpu/tuned_kernels.cpp TARGET_DIRECTORY copse
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(cuda)

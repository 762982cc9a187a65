target_sources(copse PRIVATE
  ir/code.cpp ir/print.cpp ir/verify.cpp
  support/fail.cpp support/large_buffer.cpp support/logger.cpp support/thread_team.cpp
  support/work_board.cpp
  tape/expr.cpp tape/graph.cpp tape/inputs.cpp tape/provenance.cpp tape/recorder.cpp
  tape/releases.cpp tape/scope_names.cpp tape/signature.cpp tape/tape.cpp tape/types.cpp
  tensors/gradient.cpp tensors/half.cpp tensors/parameter.cpp tensors/parameter_state.cpp
  tensors/shape.cpp tensors/tensor.cpp)

set_source_files_properties(support/thread_team.cpp TARGET_DIRECTORY copse
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)

# It keeps an object file to itself, so that a benchmark can link another in its place.
set_source_files_properties(support/work_board.cpp TARGET_DIRECTORY copse
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

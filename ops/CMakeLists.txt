target_sources(copse PRIVATE
  attention.cpp autograd.cpp custom.cpp elementwise.cpp expr.cpp graph.cpp indexing.cpp linear_algebra.cpp
  losses.cpp reductions.cpp shapes.cpp traced.cpp
  gradients/rules.cpp
  recording/broadcast.cpp recording/cell_replay.cpp recording/cell_tracer.cpp
  recording/decompositions.cpp recording/layout.cpp recording/record.cpp recording/rows.cpp)

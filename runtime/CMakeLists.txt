target_sources(copse PRIVATE
  expr.cpp fail.cpp gradient.cpp graph.cpp logger.cpp parameter.cpp scope_names.cpp
  shape.cpp tape.cpp tensor.cpp)

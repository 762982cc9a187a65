target_sources(copse PRIVATE
  initializers.cpp layers.cpp named_tensors.cpp optimizer.cpp parameter_set.cpp)

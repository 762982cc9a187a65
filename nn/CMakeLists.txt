target_sources(copse PRIVATE
  gradcheck.cpp initializers.cpp layers.cpp named_tensors.cpp optimizer.cpp parameter_set.cpp)

target_sources(copse PRIVATE fail.cpp shape.cpp tensor.cpp)

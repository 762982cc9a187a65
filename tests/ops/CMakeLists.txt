copse_add_tests(ops
  dropout_test.cpp every_op_test.cpp kernels_test.cpp misuse_test.cpp traced_test.cpp
  values_test.cpp)

copse_add_tests(runtime tensor_test.cpp)

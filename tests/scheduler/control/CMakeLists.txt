copse_add_tests(control loop_test.cpp waiting_test.cpp)

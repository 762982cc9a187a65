copse_add_tests(control loop_test.cpp stacks_test.cpp waiting_test.cpp)

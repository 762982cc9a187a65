copse_add_tests(mpi mpirun_test.cpp)
add_dependencies(test-mpi copse-tree-lstm)
target_link_libraries(test-mpi PRIVATE copse-test-project)
target_compile_definitions(test-mpi PRIVATE COPSE_MPIRUN="${MPIEXEC_EXECUTABLE}")

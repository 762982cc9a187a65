copse_add_tests(scheduler
  cells_test.cpp growth_test.cpp lifetimes_test.cpp matrices_test.cpp memory_test.cpp out_of_memory_test.cpp
  random_graphs_test.cpp
  random_options_test.cpp step_counts_test.cpp execution/checks_test.cpp execution/reentry_test.cpp
  execution/same_failures_test.cpp
  serving/queue_fork_test.cpp serving/queue_stats_test.cpp ${PROJECT_SOURCE_DIR}/bench/heap.cpp)
copse_start_first(scheduler
  "random graphs give the reference's results, and the same bits, however they batch"
  "random graphs of every op pass or fail as they do alone, whatever the options")
target_link_libraries(test-scheduler PRIVATE copse-op-cases copse-test-models tsl::robin_map)

add_subdirectory(control)

target_sources(copse PRIVATE
  executor.cpp pipeline.cpp plan_cache.cpp workspace.cpp
  autodiff/activity.cpp autodiff/cell_gradients.cpp autodiff/differentiate.cpp
  autodiff/gradient_terms.cpp autodiff/segment_sums.cpp autodiff/use_capture.cpp
  batching/bucket.cpp batching/bucket_values.cpp batching/buckets.cpp batching/inspect.cpp
  batching/list_scheduler.cpp batching/live_nodes.cpp batching/lower_bounds.cpp batching/merge.cpp
  batching/product_graph.cpp batching/select.cpp batching/sized_operands.cpp batching/windows.cpp
  cells/compile.cpp cells/cuts.cpp cells/library.cpp cells/runs.cpp
  control/fiber.cpp control/loop.cpp control/stack_pool.cpp control/waiting_sample.cpp
  execution/checks.cpp execution/step_loop.cpp execution/watched_gradients.cpp
  parallel/groups.cpp parallel/parallel.cpp
  planning/arena.cpp planning/fuse.cpp planning/link.cpp planning/plan_memory.cpp planning/prune.cpp
  profile/casebook.cpp profile/counters.cpp profile/diagnosis.cpp profile/estimate.cpp
  profile/finished_round.cpp profile/loose_ops.cpp profile/needless.cpp profile/overhead.cpp
  profile/prices.cpp profile/profiler.cpp profile/repeats.cpp profile/small_steps.cpp
  profile/snapshot.cpp profile/trace_log.cpp
  profile/dot.cpp profile/json.cpp profile/page.cpp profile/text.cpp
  serving/batch.cpp serving/prometheus.cpp serving/queue_counters.cpp serving/request_queue.cpp
  serving/waiting_line.cpp
  store/store.cpp store/store_client.cpp store/store_index.cpp store/value_store.cpp)

set_source_files_properties(control/fiber.cpp TARGET_DIRECTORY copse
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=address,thread)

# The report's page, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profile/report.html)
file(READ profile/report.html page)
file(CONFIGURE OUTPUT report_page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
set_source_files_properties(profile/page.cpp TARGET_DIRECTORY copse
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

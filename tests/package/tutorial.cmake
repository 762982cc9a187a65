# Follows docs/tutorial.md, but installs this build in place of its first step.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)
include(${source_dir}/cmake/Examples.cmake)

copse_extract_examples(${source_dir}/docs/tutorial.md ${work})
install_and_move(${binary_dir} ${work}/copse --config ${config})

function(run_last_step)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env HOME=${work} CXX=${compiler} "CXXFLAGS=${compiler_flags}"
      bash -e run_it_1.sh
    WORKING_DIRECTORY ${work} OUTPUT_VARIABLE printed ECHO_OUTPUT_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
  foreach(pattern IN LISTS ARGN)
    if(NOT printed MATCHES "${pattern}")
      message(FATAL_ERROR "The output should match '${pattern}'")
    endif()
  endforeach()
endfunction()

run_last_step("step 0: loss 0\\.[1-9]" "step 1000: loss (0\\.000|[0-9.]+e-)" "predicted .* for ")

# Fewer steps show the finding as well.
file(READ ${work}/break_the_batching_1.cpp mistake)
file(READ ${work}/train.cpp program)
string(REGEX REPLACE "(losses\\.push_back[^\n]*\n)" "\\1@mistake@" program "${program}")
string(REPLACE "steps = 1000" "steps = 20" program "${program}")
file(CONFIGURE OUTPUT ${work}/train.cpp CONTENT "${program}" @ONLY)
run_last_step("At train\\.cpp:19: A value read")

# Flags for the project's own targets. All are private, so consumers inherit none.
function(copse_compile_options target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
    -Wno-missing-field-initializers
    # The IR relies on this: an op or a kernel without its case in a switch must not compile.
    -Werror=switch
    $<$<BOOL:${COPSE_WERROR}>:-Werror>
    # Batch invariance: only multiply-adds that the source spells out may be fused.
    -ffp-contract=off
    # Packing pairs of 32-bit ids into vectors slows the loops that run once per node.
    -fno-tree-slp-vectorize
    $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>
    # Clang reports that libstdc++ 12's own stable_sort calls a deprecated function.
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_FLAGS MATCHES -fsanitize)
    # Under a sanitizer, GCC gives this warning for sound code in its own standard library.
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized)
    # Calling the checks is quicker to compile than inlining them, but too slow for the library.
    if(NOT target STREQUAL copse)
      target_compile_options(${target} PRIVATE --param=asan-instrumentation-with-call-threshold=200)
    endif()
  endif()
endfunction()

target_sources(copse PRIVATE
  cpu/cell_runner.cpp cpu/context.cpp cpu/device.cpp cpu/packing.cpp cpu/peak.cpp
  cpu/processor.cpp cpu/product_runner.cpp cpu/program_runner.cpp cpu/step_runner.cpp
  cpu/updater.cpp
  cpu/portable/float64_products.cpp cpu/portable/moves.cpp cpu/portable/plain_rows.cpp
  cpu/portable/reference_kernels.cpp)

# Highway includes these files again for each instruction set.
set(simd_sources cpu/simd/bfloat16_products.cpp cpu/simd/products.cpp cpu/simd/tuned_kernels.cpp)
target_sources(copse PRIVATE ${simd_sources})
set_source_files_properties(${simd_sources} TARGET_DIRECTORY copse
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[a-z,-]*address")
  # This check keeps every vector of the unrolled kernels in memory, which makes them four times as
  # slow to compile. Their accesses to buffers are still checked.
  set_property(SOURCE ${simd_sources} TARGET_DIRECTORY copse
    APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()

add_subdirectory(cuda)

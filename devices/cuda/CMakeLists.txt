target_sources(copse PRIVATE
  device.cpp memory.cpp replicas.cpp stream_order.cpp stream_queue.cpp updater.cpp upload.cpp
  lowering/chains.cpp lowering/deliveries.cpp lowering/late_biases.cpp lowering/locator.cpp
  lowering/lowering.cpp lowering/program_builder.cpp)

# `open_driver` keeps an object file to itself, so that the tests can link another in its place.
set_source_files_properties(absent_driver.cpp nvidia/nvidia_driver.cpp TARGET_DIRECTORY copse
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(NOT COPSE_CUDA)
  target_sources(copse PRIVATE absent_driver.cpp)
  return()
endif()

# This build leaves it out, but it stays compiled and linted.
add_library(copse-absent-driver OBJECT absent_driver.cpp)
copse_compile_options(copse-absent-driver)
target_include_directories(copse-absent-driver PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(copse-absent-driver PRIVATE copse fmt::fmt)

# Machine code for each architecture, and the last one's PTX for newer GPUs.
foreach(architecture IN LISTS COPSE_CUDA_ARCHITECTURES)
  list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET COPSE_CUDA_ARCHITECTURES -1 newest)
list(APPEND targets -gencode=arch=compute_${newest},code=compute_${newest})

set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
set(report ${CMAKE_CURRENT_BINARY_DIR}/kernels.txt)
set(command ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin -std=c++20 --expt-relaxed-constexpr
  --generate-line-info --resource-usage -Xfatbin=-compress-all ${targets}
  -ccbin ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
  -MD -MF ${image}.d -o ${image} ${CMAKE_CURRENT_SOURCE_DIR}/kernels/kernels.cu)
if(COPSE_WERROR)
  list(APPEND command --Werror=all-warnings)
endif()
add_custom_command(OUTPUT ${image} ${report}
  COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${command}" -DREPORT=${report}
    -P ${PROJECT_SOURCE_DIR}/cmake/RunWithReport.cmake
  DEPENDS kernels/kernels.cu DEPFILE ${image}.d COMMENT "Building CUDA kernels" VERBATIM)
add_custom_target(copse-kernels DEPENDS ${image})
add_dependencies(copse copse-kernels)

# The driver and cuBLAS are loaded when a GPU is asked for, so only their headers are needed.
target_sources(copse PRIVATE
  nvidia/context.cpp nvidia/cublas.cpp nvidia/kernel_image.cpp nvidia/nvidia_driver.cpp)
target_include_directories(copse SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(copse PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(nvidia/cublas.cpp TARGET_DIRECTORY copse
  PROPERTIES COMPILE_DEFINITIONS COPSE_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
set_source_files_properties(nvidia/kernel_image.cpp TARGET_DIRECTORY copse
  PROPERTIES COMPILE_DEFINITIONS COPSE_KERNEL_IMAGE="${image}" OBJECT_DEPENDS ${image})

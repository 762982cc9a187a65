target_sources(copse PRIVATE
  gradcheck.cpp initializers.cpp named_tensors.cpp optimizer.cpp parameter_set.cpp training.cpp
  layers/cells.cpp layers/linear.cpp layers/normalization.cpp layers/recurrent.cpp
  layers/transformer.cpp
  kfac/algebra.cpp kfac/block.cpp kfac/factor.cpp kfac/inversion.cpp kfac/kfac.cpp
  kfac/preconditioner.cpp kfac/progress.cpp kfac/schedule.cpp kfac/weights.cpp
  parallel/communicator.cpp parallel/data_parallel.cpp parallel/gradient_exchange.cpp
  parallel/transport.cpp)

if(COPSE_MPI)
  add_library(copse-mpi parallel/mpi_transport.cpp)
  add_library(copse::mpi ALIAS copse-mpi)
  copse_compile_options(copse-mpi)
  get_target_property(soversion copse SOVERSION)
  set_target_properties(copse-mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${soversion})
  target_include_directories(copse-mpi PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(copse-mpi PUBLIC copse PRIVATE fmt::fmt MPI::MPI_CXX)
endif()

target_sources(copse PRIVATE describe.cpp exported_model.cpp interpret.cpp op_table.cpp)

include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

install_and_move(${binary_dir} "${work}/moved tree" --config ${config})
check_prefix("${work}/moved tree")

# Installs the shared library that fetched.cmake built, which saves compiling it again.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

set(build ${scratch_dir}/fetched/app)
run(${CMAKE_COMMAND} ${build} -DCOPSE_INSTALL=ON -DCOPSE_BUILD_SAMPLES=${has_program}
  -DSAMPLES_WANTED=${has_program})
if(has_program)
  run(${CMAKE_COMMAND} --build ${build} --parallel ${cores} --target copse-tree-lstm)
endif()
install_and_move(${build} ${work}/moved)
# Leaves the moved library as the only one that a program could load.
file(REMOVE_RECURSE ${build})

# A shared library spares the application its dependencies' development packages.
check_prefix(${work}/moved -DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON --no-warn-unused-cli)

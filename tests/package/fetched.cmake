# FetchContent ends in add_subdirectory, so this covers both. It builds the shared library, which
# shared.cmake goes on to install.
include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

# Git must see neither the user's settings nor, when a hook runs the tests, the user's repository.
set(ENV{GIT_CONFIG_GLOBAL} /dev/null)
foreach(variable GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE)
  unset(ENV{${variable}})
endforeach()

# A repository of the files as they are now, committed or not.
file(GLOB parts ${source_dir}/*/CMakeLists.txt)
list(TRANSFORM parts REPLACE "/CMakeLists\\.txt$" "")
file(COPY ${source_dir}/CMakeLists.txt ${source_dir}/cmake ${source_dir}/include ${parts}
  DESTINATION ${work}/repository)
run(git -C repository init --quiet --initial-branch=main)
run(git -C repository add --all)
run(git -C repository -c user.name=test -c user.email=test@example.invalid
  commit --quiet --message=Snapshot)

# The unity build saves most of the time.
check_app(${work}/app/_deps/copse-src/include
  -DCOPSE_REPOSITORY=file://${work}/repository -DBUILD_SHARED_LIBS=ON
  -DCMAKE_UNITY_BUILD=ON -DCOPSE_UNITY_GROUPS=layers -DCOPSE_CUDA_ARCHITECTURES=90 -DCOPSE_CUDA=${has_cuda})

run(${CMAKE_COMMAND} --install ${work}/app --prefix ${work}/prefix)
if(EXISTS ${work}/prefix)
  message(FATAL_ERROR "Copse added install rules to the application")
endif()

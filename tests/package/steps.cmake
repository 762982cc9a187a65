# The steps that the package tests share. Including this gives a test an empty folder, `work`.
cmake_minimum_required(VERSION 3.22)
include(${settings})

cmake_path(GET CMAKE_SCRIPT_MODE_FILE STEM test_name)
set(work ${scratch_dir}/${test_name})
file(REMOVE_RECURSE ${work})
file(MAKE_DIRECTORY ${work})

# It would send an install outside the scratch folder.
unset(ENV{DESTDIR})
# The outside project finds Copse's dependencies where this build did.
cmake_path(CONVERT "${dependency_path};$ENV{CMAKE_PREFIX_PATH}" TO_NATIVE_PATH_LIST search_path)
set(ENV{CMAKE_PREFIX_PATH} "${search_path}")

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${work}
    COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Installs a build, then moves the tree to `prefix`, so that no recorded path can work.
function(install_and_move build prefix)
  run(${CMAKE_COMMAND} --install ${build} --prefix ${work}/original ${ARGN})
  file(RENAME ${work}/original ${prefix})
endfunction()

# Runs CPack, and sets `archive` to the one file that it made with this extension.
function(make_archive cpack_generator extension)
  run(${CMAKE_CPACK_COMMAND} --config ${binary_dir}/CPackConfig.cmake -C ${config}
    -G ${cpack_generator} -B ${work})
  file(GLOB made ${work}/copse*${version}*${extension})
  list(LENGTH made count)
  if(NOT count EQUAL 1)
    message(FATAL_ERROR "CPack should make one ${extension} file, but made [${made}]")
  endif()
  set(archive ${made} PARENT_SCOPE)
endfunction()

# Fails unless all that linking Copse adds to the application's compile command is the language
# standard and `headers`.
function(check_inherited_flags headers)
  file(READ ${work}/app/compile_commands.json database)
  string(REGEX MATCH "{[^{}]*/tests/package/app/main\\.cpp[^{}]*}" entry "${database}")
  string(JSON command GET "${entry}" command)
  string(REGEX REPLACE " -o .*" "" command "${command}")
  separate_arguments(flags UNIX_COMMAND "${command}")
  separate_arguments(own_flags UNIX_COMMAND "${compiler_flags}")
  list(POP_FRONT flags)  # The compiler.
  list(REMOVE_ITEM flags ${own_flags} -std=gnu++20 -std=gnu++2a -isystem)
  list(TRANSFORM flags REPLACE "^-I" "")
  if(NOT flags STREQUAL headers)
    message(FATAL_ERROR "The application should inherit only ${headers}, but got: ${command}")
  endif()
endfunction()

# Builds the outside project in `work`/app, with any further arguments as options, and runs it.
# It has no build type, which keeps it quick and its compile command bare.
function(check_app headers)
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/app -B ${work}/app -G ${generator}
    -DCMAKE_BUILD_TYPE= -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CXX_COMPILER=${compiler}
    -DCMAKE_CXX_FLAGS=${compiler_flags} -DCMAKE_CXX_COMPILER_LAUNCHER=${compiler_launcher} ${ARGN})
  check_inherited_flags(${headers})
  run(${CMAKE_COMMAND} --build ${work}/app --parallel ${cores})
  run(${work}/app/app ${work}/weights.safetensors)
endfunction()

# Checks an install tree as its users meet it: the program, and the library through find_package.
function(check_prefix prefix)
  if(has_program)
    file(WRITE ${work}/tree.txt "(3 (2 good) (2 film))\n")
    run(${prefix}/bin/copse-tree-lstm inspect tree.txt)
  endif()
  check_app(${prefix}/include -Dcopse_ROOT=${prefix} ${ARGN})
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

find_program(dpkg_shlibdeps dpkg-shlibdeps)
if(NOT dpkg_shlibdeps)
  message("SKIPPED: making a .deb needs dpkg-shlibdeps")
  return()
endif()

make_archive(DEB .deb)

if(is_static)
  list(APPEND expected libboost-context-dev libfmt-dev libhwy-dev libspdlog-dev libtbb-dev
    zlib1g-dev)
endif()
if(has_program OR NOT is_static)
  list(APPEND expected libc6 libtbb12)
endif()
execute_process(COMMAND dpkg-deb --field ${archive} Depends
  OUTPUT_VARIABLE depends COMMAND_ERROR_IS_FATAL ANY)
foreach(package IN LISTS expected)
  if(NOT depends MATCHES "(^|, )${package}[ ,\n]")
    message(FATAL_ERROR "${package} is missing from Depends: ${depends}")
  endif()
endforeach()

run(dpkg-deb --extract ${archive} ${work}/unpacked)
check_prefix(${work}/unpacked/usr)

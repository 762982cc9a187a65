include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

make_archive(TGZ .tar.gz)
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${work}/unpacked)
file(GLOB prefix ${work}/unpacked/*)
check_prefix(${prefix})

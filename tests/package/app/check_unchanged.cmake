# Fails if adding Copse's sources gave this project anything that it did not ask for.
foreach(setting CMAKE_BUILD_TYPE CMAKE_RUNTIME_OUTPUT_DIRECTORY CPACK_GENERATOR)
  get_directory_property(value DIRECTORY ${copse_SOURCE_DIR} DEFINITION ${setting})
  if(value)
    message(FATAL_ERROR "Copse set ${setting} to ${value}")
  endif()
endforeach()

get_directory_property(folders DIRECTORY ${copse_SOURCE_DIR} SUBDIRECTORIES)
list(FILTER folders INCLUDE REGEX "/(bench|samples|tests)$")
if(folders AND NOT SAMPLES_WANTED)
  message(FATAL_ERROR "Copse added ${folders}")
endif()

# Sets `copse_version` to that of <copse/version.h>.
set(copse_version_header ${CMAKE_CURRENT_LIST_DIR}/../include/copse/version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${copse_version_header})
file(STRINGS ${copse_version_header} copse_version REGEX "^#define COPSE_VERSION_[A-Z]+ [0-9]+$")
list(TRANSFORM copse_version REPLACE ".* " "")
list(JOIN copse_version . copse_version)

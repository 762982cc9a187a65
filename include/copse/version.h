#pragma once

// The release that these headers belong to. The build reads its version from here.

// NOLINTBEGIN(modernize-macro-to-enum)
#define COPSE_VERSION_MAJOR 1
#define COPSE_VERSION_MINOR 1
#define COPSE_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// For `#if`: 1.2.3 is 10203.
#define COPSE_VERSION \
  (COPSE_VERSION_MAJOR * 10000 + COPSE_VERSION_MINOR * 100 + COPSE_VERSION_PATCH)

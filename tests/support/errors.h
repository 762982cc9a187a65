#pragma once

#include <string>

#include <doctest/doctest.h>

#include <copse/error.h>

/// Checks that the statement throws `copse::Error` with `text` somewhere in its message.
#define CHECK_FAILS(statement, text) \
  CHECK_THROWS_WITH_AS(statement, doctest::Contains(std::string(text).c_str()), copse::Error)

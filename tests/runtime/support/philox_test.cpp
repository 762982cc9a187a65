#include "runtime/support/philox.h"

#include <doctest/doctest.h>

// Seeds must keep giving the weights and masks that they gave. These are Random123's results.
TEST_CASE("Philox gives the bits of its reference implementation") {
  using copse::detail::philox;
  using Block = copse::detail::PhiloxBlock;
  CHECK(philox({0, 0, 0, 0}, 0, 0) == Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox({~0U, ~0U, ~0U, ~0U}, ~0U, ~0U) ==
        Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox({1, 2, 3, 4}, 5, 6) == Block{0xc0c839bc, 0x889c87c5, 0x61986739, 0x2d4623d0});
}

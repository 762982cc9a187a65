"""Ways to make a parameter's first value."""

from . import _core

constant = _core._constant
glorot = _core._glorot
normal = _core._normal
uniform = _core._uniform

#pragma once

// What Highway does not tell of the processor. Off x86-64 Linux, all of these are false.

namespace copse::detail::cpu {

bool has_avx512_bf16();
/// Whether those instructions beat float32. They do on AMD's processors, and not on Intel's.
bool has_fast_avx512_bf16();
/// Whether the processor has AMX with bfloat16, and the system lets this process use it. That
/// permission is for the whole process and enlarges its signal frames, so ask only when needed.
bool request_amx();

}  // namespace copse::detail::cpu

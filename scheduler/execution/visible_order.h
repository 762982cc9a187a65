#pragma once

// oneTBB orders its tasks in code that ThreadSanitizer has not instrumented. These tell it of that
// order, and are nothing in other builds.

#if defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#endif

namespace copse::detail {

/// What a thread did before it releases a token comes before what follows a later acquisition.
#if defined(__SANITIZE_THREAD__)
inline void acquire_token(const void* token) { __tsan_acquire(const_cast<void*>(token)); }
inline void release_token(const void* token) { __tsan_release(const_cast<void*>(token)); }
#else
inline void acquire_token(const void* /*token*/) {}
inline void release_token(const void* /*token*/) {}
#endif

/// Acquires one token when it begins and releases one when it ends.
class TokenScope {
 public:
  TokenScope(const void* begin, const void* end) : end_(end) { acquire_token(begin); }
  TokenScope(const TokenScope&) = delete;
  TokenScope& operator=(const TokenScope&) = delete;
  ~TokenScope() { release_token(end_); }

 private:
  const void* end_;
};

/// Wraps tasks, so that each comes after the code that made it and before this is destroyed.
class TaskOrder {
 public:
  /// Tasks are ordered after all makers with their `token`, so unrelated ones should not share it.
  template <class Function>
  class Task {
   public:
    Task(const TaskOrder& order, const void* token, Function function)
        : order_(&order), token_(token), function_(function) {
      release_token(token);
    }
    template <class... Arguments>
    [[gnu::no_sanitize_thread]] void operator()(Arguments... arguments) const {
      const TokenScope scope(token_, order_);
      function_(arguments...);
    }

   private:
    const TaskOrder* order_;
    const void* token_;
    Function function_;
  };

  TaskOrder() = default;
  TaskOrder(const TaskOrder&) = delete;
  TaskOrder& operator=(const TaskOrder&) = delete;
  ~TaskOrder() { acquire_token(this); }

  template <class Function>
  Task<Function> task(const void* token, Function function) const {
    return {*this, token, function};
  }
};

}  // namespace copse::detail

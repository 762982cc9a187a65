// All use of Boost.Context. The sanitizers cannot follow a change of stack, so this file is never
// instrumented and announces each change itself.

#include "scheduler/control/fiber.h"

#include <bit>
#include <cstdint>
#include <utility>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cxxabi.h>

// Null unless the program runs under the sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** bottom,
                                                   std::size_t* size);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace copse::detail {

namespace context = boost::context;

/// A stack allocator, as Boost.Context reads one.
struct StackPool::Loan {
  context::stack_context allocate() const {
    if (pool.free_tops_.empty()) {
      // Room for all of them, so that giving one back cannot throw.
      pool.free_tops_.reserve(std::bit_ceil(pool.mapped_ + 1));
      const auto fresh = context::protected_fixedsize_stack(pool.bytes_).allocate();
      ++pool.mapped_;
      pool.mapped_bytes_ = fresh.size;
      pool.free_tops_.push_back(fresh.sp);
    }
    const context::stack_context stack{pool.mapped_bytes_, pool.free_tops_.back()};
    pool.free_tops_.pop_back();
    return stack;
  }
  void deallocate(const context::stack_context& stack) const noexcept {
    pool.free_tops_.push_back(stack.sp);
  }

  StackPool& pool;
};

void StackPool::unmap_beyond(std::size_t kept) {
  for (; free_tops_.size() > kept; free_tops_.pop_back(), --mapped_) {
    context::stack_context stack{mapped_bytes_, free_tops_.back()};
    context::protected_fixedsize_stack(bytes_).deallocate(stack);
  }
}

/// Resuming and pausing are the same: a swap with the side that is not running.
class Fiber::State {
 public:
  State(StackPool& stacks, std::function<void()> function) : function_(std::move(function)) {
    const StackPool::Loan loan{stacks};
    const context::stack_context stack = stack_ = loan.allocate();
    other_ = {std::allocator_arg, context::preallocated(stack.sp, stack.size, stack), loan,
              [this](context::fiber&& resumer) { return run(std::move(resumer)); }};
    other_bottom_ = static_cast<char*>(stack.sp) - stack.size;
    other_size_ = stack.size;
    if (__tsan_create_fiber != nullptr) other_thread_ = __tsan_create_fiber(0);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (other_thread_ != nullptr) __tsan_destroy_fiber(other_thread_);
  }

  void swap() {
    void* fake_stack = nullptr;
    leave(&fake_stack);
    other_ = std::move(other_).resume();
    arrive(fake_stack);
  }
  bool finished() const { return !other_; }
  bool is_current() const {
    return reinterpret_cast<std::uintptr_t>(stack_.sp) -
               reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) <
           stack_.size;
  }

 private:
  /// The C++ ABI's record, per thread, of the exceptions being thrown and handled.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  context::fiber run(context::fiber resumer) {
    other_ = std::move(resumer);
    arrive(nullptr);
    function_();
    leave(nullptr);
    return std::move(other_);
  }

  void leave(void** fake_stack) {
    // A function may pause inside a `catch`, and each side must find its own exception there.
    std::swap(*reinterpret_cast<Exceptions*>(abi::__cxa_get_globals()), other_exceptions_);
    if (__sanitizer_start_switch_fiber != nullptr) {
      __sanitizer_start_switch_fiber(fake_stack, other_bottom_, other_size_);
    }
    if (other_thread_ != nullptr) {
      __tsan_switch_to_fiber(std::exchange(other_thread_, __tsan_get_current_fiber()), 0);
    }
  }

  void arrive(void* fake_stack) {
    if (__sanitizer_finish_switch_fiber != nullptr) {
      __sanitizer_finish_switch_fiber(fake_stack, &other_bottom_, &other_size_);
    }
  }

  std::function<void()> function_;
  context::stack_context stack_;
  context::fiber other_;
  Exceptions other_exceptions_;
  const void* other_bottom_ = nullptr;
  std::size_t other_size_ = 0;
  void* other_thread_ = nullptr;  // ThreadSanitizer's.
};

Fiber::Fiber(StackPool& stacks, std::function<void()> function)
    : state_(std::make_unique<State>(stacks, std::move(function))) {}

Fiber::~Fiber() = default;

void Fiber::resume() { state_->swap(); }

void Fiber::pause() { state_->swap(); }

bool Fiber::finished() const { return state_->finished(); }

bool Fiber::is_current() const { return state_->is_current(); }

}  // namespace copse::detail

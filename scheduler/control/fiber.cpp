// All use of Boost.Context. The sanitizers cannot follow a change of stack, so this file is never
// instrumented and announces each change itself.

#include "scheduler/control/fiber.h"

#include <cstdint>
#include <utility>

#include <boost/context/fiber.hpp>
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

namespace {

/// What Boost.Context hands a stack to when its function has returned.
struct StackReturner {
  void deallocate(const context::stack_context& stack) const noexcept {
    pool.give_back({static_cast<std::byte*>(stack.sp) - stack.size, stack.size});
  }

  StackPool& pool;
};

}  // namespace

/// Resuming and pausing are the same: a swap with the side that is not running.
class Fiber::State {
 public:
  State(StackPool& stacks, std::function<void()> function) : function_(std::move(function)) {
    const StackPool::Stack stack = stacks.take();
    stack_ = {stack.size(), stack.data() + stack.size()};
    other_ = {std::allocator_arg, context::preallocated(stack_.sp, stack_.size, stack_),
              StackReturner{stacks},
              [this](context::fiber&& resumer) { return run(std::move(resumer)); }};
    other_bottom_ = stack.data();
    other_size_ = stack.size();
    if (__tsan_create_fiber != nullptr) other_thread_ = __tsan_create_fiber(0);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (other_thread_ != nullptr) __tsan_destroy_fiber(other_thread_);
  }

  void swap() {
    // A function may pause inside a `catch`, and must find its own exception there when it resumes.
    // Only recent versions of Boost see to that.
    const Exceptions own = exceptions();
    void* fake_stack = nullptr;
    leave(&fake_stack);
    other_ = std::move(other_).resume();
    arrive(fake_stack);
    exceptions() = own;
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
  static Exceptions& exceptions() {
    return *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  }

  context::fiber run(context::fiber resumer) {
    other_ = std::move(resumer);
    arrive(nullptr);
    exceptions() = {};
    function_();
    leave(nullptr);
    return std::move(other_);
  }

  void leave(void** fake_stack) {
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

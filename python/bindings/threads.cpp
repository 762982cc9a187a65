#include "python/bindings/threads.h"

#include <chrono>
#include <shared_mutex>
#include <thread>

namespace copse::python {
namespace {

using Clock = std::chrono::steady_clock;

/// A stretch of this thread's time without the GIL.
struct Absence {
  PyThreadState* state;
  Clock::time_point last_check = Clock::now();
  bool was_interrupted = false;  ///< If so, Python's error is set.
};

thread_local Absence* absence = nullptr;
thread_local bool holds_lock = false;

std::shared_mutex& parameter_mutex() {
  static auto* const mutex = new std::shared_mutex;  // Never freed: daemon threads may hold it.
  return *mutex;
}

/// Once the interpreter is exiting, it ends a daemon thread that asks for the GIL by unwinding its
/// stack, which would abort the process in the frames above. So the thread sleeps instead.
auto surviving_exit(const auto& python_call) try { return python_call(); } catch (...) {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

void take_gil(PyThreadState* state) {
  surviving_exit([state] { PyEval_RestoreThread(state); });
}

}  // namespace

ParameterLock::ParameterLock(Access access) : access_(access) {
  if (holds_lock) {
    throw Error(
        "a signal handler that interrupts an evaluation must not use parameters or read values");
  }
  std::shared_mutex& mutex = parameter_mutex();
  if (access == Access::read ? !mutex.try_lock_shared() : !mutex.try_lock()) {
    without_gil([&] { access == Access::read ? mutex.lock_shared() : mutex.lock(); });
  }
  holds_lock = true;
}

ParameterLock::~ParameterLock() {
  holds_lock = false;
  access_ == Access::read ? parameter_mutex().unlock_shared() : parameter_mutex().unlock();
}

bool ParameterLock::is_held() { return holds_lock; }

void without_gil(const std::function<void()>& action) {
  Absence own{PyEval_SaveThread()};
  Absence* const outer = std::exchange(absence, &own);
  std::exception_ptr error;
  try {
    action();
  } catch (...) {
    error = std::current_exception();
  }
  absence = outer;
  take_gil(own.state);
  if (own.was_interrupted) throw nb::python_error();
  if (error) std::rethrow_exception(error);
}

void check_signals(const StepEvent& event) {
  constexpr std::chrono::milliseconds kInterval(50);
  if (!event.finished || absence == nullptr) return;
  if (!absence->was_interrupted) {
    if (Clock::now() - absence->last_check < kInterval) return;
    take_gil(absence->state);
    absence->was_interrupted = surviving_exit(PyErr_CheckSignals) != 0;
    absence->state = PyEval_SaveThread();
    absence->last_check = Clock::now();
  }
  if (absence->was_interrupted) throw Error("evaluate: it was interrupted");
}

nb::object call_python(nb::handle function, const nb::tuple& arguments, nb::handle keywords) {
  PyObject* result = surviving_exit(
      [&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace copse::python

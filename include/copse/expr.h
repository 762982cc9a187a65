#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include <copse/tensor.h>

namespace copse {

class Graph;

namespace detail {
class Recorder;
}

enum class DeviceKind { cpu, cuda };

/// Where a value is read, for the profiler to name. The default is the caller's own line. The
/// profiler blames nothing on line 0.
struct CallSite {
  CallSite(const char* its_file = __builtin_FILE(), int its_line = __builtin_LINE())
      : file(its_file), line(its_line) {}

  const char* file;
  int line;
};

/// The tensors behind a value, at their full sizes. Views count for nothing, and an evaluation
/// stores fewer intermediates than this: see `Profile::peak_bytes`.
struct MemoryReport {
  struct Total {
    Index tensors = 0;
    Index bytes = 0;
  };
  Total parameters, constants, intermediates;
};

/// A handle to one recorded value of one sample. It is cheap to copy and owns nothing.
///
/// A handle goes stale when its graph is cleared or destroyed, or releases it, and every use then
/// throws. It must not be used after its executor is destroyed. Any use counts as one of its graph,
/// which belongs to one thread at a time.
class Expr {
 public:
  /// The primitive that yields a value. An op such as `silu` records several.
  struct Producer {
    std::string name;
    std::vector<Expr> inputs;
  };

  /// An empty handle, to be assigned later. Any other use throws.
  Expr() = default;

  Shape shape() const;
  DType dtype() const;
  DeviceKind device() const;
  Graph& graph() const;
  /// Its position in the order in which its graph was recorded.
  Index id() const;

  /// Runs whatever this value still needs, and copies it out. To read many values, pass them all
  /// to `Graph::evaluate` first, so that they run as one batch, or read them within
  /// `for_each_sample`.
  Tensor value(CallSite site = {}) const;
  /// These convert `value`, as `Tensor`'s do.
  template <class T = float>
  T item(CallSite site = {}) const {
    return value(site).item<T>();
  }
  template <class T = float>
  std::vector<T> to_vector(CallSite site = {}) const {
    return value(site).to_vector<T>();
  }

  /// Adds the gradient of this one-element expression to every parameter that it depends on, and
  /// to every such value that keeps one. If a callback, a custom op's backward or `check_finite`
  /// makes it throw, some of that may have been added.
  void backward(CallSite site = {}) const;
  /// Whether `backward` could reach a parameter or a `with_grad` leaf from here. For a traced
  /// cell's output, whether it could from any of the cell's inputs or parameters.
  bool requires_grad() const;
  /// The gradient so far of a result of `with_grad`, `retain_grad` or `Graph::parameter`. There is
  /// none for any other value, or before `backward` has reached it.
  std::optional<Tensor> grad() const;
  /// Sets that gradient to zero, if there is one.
  void zero_grad() const;

  /// There is none for a leaf: a constant, a parameter, or a value cut off from gradients.
  std::optional<Producer> op() const;
  /// This value and its floating-point ancestors as far as the leaves, each before its inputs.
  std::vector<Expr> tape() const;
  /// Of this value and all its ancestors.
  MemoryReport memory_report() const;

 private:
  friend class detail::Recorder;
  Expr(detail::Recorder* recorder, std::uint64_t key) : recorder_(recorder), key_(key) {}

  std::uint32_t node() const { return static_cast<std::uint32_t>(key_); }

  detail::Recorder* recorder_ = nullptr;
  // The node and the epoch share one word, so that a handle stays in two registers.
  std::uint64_t key_ = 0;
};

/// As in `#12 tanh [150] float32, requires grad`. It runs nothing, and never throws for a handle.
std::string to_string(Expr x);
std::ostream& operator<<(std::ostream& out, Expr x);

}  // namespace copse

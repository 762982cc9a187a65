#pragma once

#include <memory>

namespace copse::detail {

/// The working arrays of a pass. The caller keeps them from call to call, so that a warm pass
/// allocates nothing, but they carry no result. Only the pass's own file defines `Arrays`.
template <class Arrays>
class Scratch {
 public:
  Arrays& get() {
    if (!arrays_) arrays_ = {new Arrays(), [](Arrays* arrays) { delete arrays; }};
    return *arrays_;
  }

 private:
  std::unique_ptr<Arrays, void (*)(Arrays*)> arrays_{nullptr, nullptr};
};

}  // namespace copse::detail

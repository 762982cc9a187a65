#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace copse::detail {

/// Lets higher layers keep objects of their own for as long as some owner lives, without the owner
/// naming their types. It holds at most one object of each type, and is thread-safe.
class Attachments {
 public:
  /// The object of type `T`, which the first call makes from `arguments`.
  template <class T, class... Arguments>
  T& get(Arguments&... arguments) {
    const std::lock_guard lock(mutex_);
    for (const auto& [type, object] : objects_) {
      if (type == &kTypeTag<T>) return *static_cast<T*>(object.get());
    }
    objects_.reserve(objects_.size() + 1);  // So that an object, once made, is never dropped.
    objects_.emplace_back(&kTypeTag<T>, std::make_shared<T>(arguments...));
    return *static_cast<T*>(objects_.back().second.get());
  }

 private:
  /// Its address identifies `T`.
  template <class T>
  static constexpr char kTypeTag = 0;

  std::mutex mutex_;
  std::vector<std::pair<const char*, std::shared_ptr<void>>> objects_;
};

}  // namespace copse::detail

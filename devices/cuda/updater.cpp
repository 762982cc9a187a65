#include "devices/cuda/updater.h"

#include <vector>

#include "devices/cuda/upload.h"

namespace copse::detail::cuda {
namespace {

class GpuUpdater final : public Updater {
 public:
  GpuUpdater(std::shared_ptr<Driver> driver, Replicas& replicas)
      : driver_(std::move(driver)), replicas_(replicas) {}

  MomentId add_moment(std::size_t size) override {
    moments_.emplace_back(driver_, size).zero();
    return moments_.last_id();
  }
  void read_moment(MomentId id, std::span<float> values) override { moments_[id].read(values); }
  void write_moment(MomentId id, std::span<const float> values) override {
    moments_[id].write(values);
  }

  void step(std::span<const ParameterUpdate> updates, float clip_norm) override {
    updated_.clear();
    for (const ParameterUpdate& update : updates) {
      replicas_.with_values(update.parameter);
      updated_.push_back(replicas_.with_gradient(update.parameter));
    }
    if (updates.empty()) return;
    const auto norms = norms_.take(updates.size() * sizeof(double));
    Address description = 0;
    do {
      description = describe(updates, clip_norm);
    } while (upload_.fit());
    upload_.send(driver_->plans.join());

    const auto launch = [&](Kernel kernel, std::uint32_t blocks) {
      constexpr std::uint32_t kBlockSize = Launch::kMostThreads;
      if (blocks == 0) return;
      driver_->launch(kMainStream,
                      {kernel, blocks, kBlockSize, kBlockSize * sizeof(double), description});
    };
    launch(Kernel::partial_norms, blocks_);
    launch(Kernel::total_norms, 1);
    launch(Kernel::update, blocks_);
    for (std::size_t i = 0; i < updates.size(); ++i) {
      ParameterState& parameter = *updates[i].parameter;
      updated_[i]->touched.clear();
      parameter.gradient.set_holder(nullptr);
      parameter.values.mark_changed(updated_[i]);
      updated_[i]->version = parameter.values.version();
    }
    driver_->download(kMainStream, norms, squares_.address());
    norms_.copied().record(kMainStream);
  }

  std::span<const double> squared_norms() override {
    norms_.copied().wait();
    return {reinterpret_cast<const double*>(norms_.data()), updated_.size()};
  }

 private:
  Address describe(std::span<const ParameterUpdate> updates, float clip_norm) {
    const auto address = [&](MomentId id) { return id == kNone ? 0 : moments_[id].address(); };
    upload_.clear();
    items_.clear();
    blocks_ = 0;
    for (std::size_t i = 0; i < updates.size(); ++i) {
      const GpuReplica& replica = *updated_[i];
      const std::size_t size = replica.touched.size() * replica.width;
      items_.push_back({.rule = updates[i].rule,
                        .weight = replica.values.address(),
                        .gradient = replica.gradient.address(),
                        .moments = {address(updates[i].moments[0]), address(updates[i].moments[1])},
                        .rows = replica.touched.all() ? 0 : upload_.add(replica.touched.listed()),
                        .width = narrow(replica.width),
                        .size = narrow(size),
                        .first_block = blocks_});
      blocks_ += narrow(divide_up(size, Update::kBlockElements));
    }
    squares_.fit(driver_, (items_.size() + 1 + blocks_) * sizeof(double) / sizeof(float));
    return upload_.add_one(Update{upload_.add<UpdateItem>(items_), narrow(items_.size()), blocks_,
                                  clip_norm, squares_.address()});
  }

  std::shared_ptr<Driver> driver_;
  Replicas& replicas_;
  IdVector<MomentId, Memory> moments_;

  // Of the last step.
  std::vector<std::shared_ptr<GpuReplica>> updated_;
  std::vector<UpdateItem> items_;
  std::uint32_t blocks_ = 0;
  Upload upload_{driver_};
  Memory squares_;
  Pinned norms_{*driver_};
};

}  // namespace

std::unique_ptr<Updater> make_updater(std::shared_ptr<Driver> driver, Replicas& replicas) {
  return std::make_unique<GpuUpdater>(std::move(driver), replicas);
}

}  // namespace copse::detail::cuda

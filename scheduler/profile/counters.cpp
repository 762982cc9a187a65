#include "scheduler/profile/counters.h"

#include <algorithm>

namespace copse::detail {

void Counters::count(const Tape& tape, const Buckets& buckets) {
  totals.repeated_ops += buckets.repeats();
  for (BucketId id = buckets.first_of_round(); id < buckets.size(); ++id) {
    const Bucket& bucket = buckets[id];
    if (bucket.kind != Bucket::Kind::computed) continue;
    OpCounts& counts = ops_[static_cast<std::size_t>(tape.signatures()[bucket.signature].op)];
    counts.nodes += bucket.rows;
    ++counts.buckets;
    if (bucket.rows == 1) {
      ++(bucket.only_one ? counts.alone_unmatched : counts.alone_out_of_step);
    }
  }
}

void Counters::count(const Code& code, const Plan& plan) {
  ++totals.evaluations;
  totals.kernels += std::ssize(plan.steps);
  work_ += static_cast<double>(plan.work);
  critical_path_ += static_cast<double>(plan.critical_path);
  for (const Step& step : plan.steps) totals.flops += static_cast<double>(step.flops);
  for (const Placement& placement : plan.placements) {
    const Instruction& instruction = code[placement.value];
    const Op op = instruction.op;
    if (is_product(op)) {
      ++totals.matmul_kernels;
      if (!instruction.origin.beyond_bound) ++totals.matmul_lower_bound;
    } else if (op == Op::copy || op == Op::cat || op == Op::take_strided || op == Op::gather) {
      totals.bytes_copied += Index{instruction.rows} * instruction.width * Index{sizeof(float)};
    }
    totals.gathers +=
        std::ranges::count(code.operands(placement.value), Operand::Kind::gather, &Operand::kind);
  }
}

Counters& Counters::operator+=(const Counters& other) {
  for (const auto sum : {&Profile::evaluations, &Profile::recorded_ops, &Profile::repeated_ops,
                         &Profile::recomputed_ops, &Profile::kernels, &Profile::matmul_kernels,
                         &Profile::matmul_lower_bound, &Profile::bytes_copied, &Profile::gathers}) {
    totals.*sum += other.totals.*sum;
  }
  totals.flops += other.totals.flops;
  totals.peak_bytes = std::max(totals.peak_bytes, other.totals.peak_bytes);
  totals.seconds.record += other.totals.seconds.record;
  totals.seconds.plan += other.totals.seconds.plan;
  totals.seconds.execute += other.totals.seconds.execute;
  work_ += other.work_;
  critical_path_ += other.critical_path_;
  for (std::size_t op = 0; op < ops_.size(); ++op) {
    ops_[op].nodes += other.ops_[op].nodes;
    ops_[op].buckets += other.ops_[op].buckets;
    ops_[op].alone_unmatched += other.ops_[op].alone_unmatched;
    ops_[op].alone_out_of_step += other.ops_[op].alone_out_of_step;
  }
  return *this;
}

Profile Counters::profile() const {
  Profile profile = totals;
  profile.parallelism = critical_path_ > 0 ? work_ / critical_path_ : 0;
  for (std::size_t op = 0; op < ops_.size(); ++op) {
    const auto [nodes, buckets, unmatched, out_of_step] = ops_[op];
    if (nodes > 0) profile.ops.push_back({kOps[op].name, nodes, buckets, unmatched, out_of_step});
  }
  return profile;
}

}  // namespace copse::detail

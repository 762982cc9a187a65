#include "scheduler/batching/bucket.h"

#include <algorithm>

#include "scheduler/batching/list_scheduler.h"
#include "scheduler/batching/lower_bounds.h"
#include "scheduler/batching/windows.h"

namespace copse::detail {

struct BucketArrays {
  /// Buckets of one signature and time, which are kept apart by their leads.
  struct Siblings {
    BucketId last = kNone;
    std::uint32_t count = 0;
  };

  LowerBounds bounds;
  ListScheduler list_scheduler;
  /// By lead, kind and turn, which are all that decides a unit's bucket.
  FlatMap<std::pair<std::uint64_t, std::uint64_t>, BucketId> choices;
  FlatMap<std::pair<Time, std::uint64_t>, Siblings> siblings;
  IdVector<SignatureId, std::uint32_t> buckets_so_far, members_of_signature;
};

namespace {

class Bucketer {
 public:
  Bucketer(const Tape& tape, Selection& selection, const PassOptions& options, Buckets& buckets,
           BucketArrays& scratch)
      : tape_(tape),
        selection_(selection),
        options_(options),
        buckets_(buckets),
        scratch_(scratch) {}

  void run(Schedule& schedule) {
    schedule.windowed = has_windows(tape_.provenance, live_);
    // Counting products within each rank meets the lower bound, unless a recurrence has several.
    const bool meets_bound = options_.policy == Policy::automatic &&
                             !selection_.products.interleaved() && !schedule.windowed;
    const std::size_t bound = meets_bound ? 0 : scratch_.bounds.find(tape_, selection_);
    if (schedule.windowed || options_.policy == Policy::none) {
      place_one_by_one(schedule.windowed);
    } else if (options_.policy == Policy::agenda) {
      place(scratch_.list_scheduler.by_mean_depth(tape_, live_, options_).of_node);
    } else {
      place({});
      if (options_.policy == Policy::automatic && !meets_bound) try_critical_path(bound);
    }
    buckets_.end_round();
    put_in_order(schedule.order);
    judge(schedule.order, meets_bound);
  }

 private:
  /// Under `Policy::automatic` a time has three fields: a rank, a count of products within that
  /// rank, and a count of cheap ops since the last product.
  static constexpr Time kProductTick = Time{1} << 29U;
  static constexpr Time kRankTick = Time{1} << 58U;
  /// More leads than this are no longer the gates of one cell, and would only make buckets thin.
  static constexpr std::uint32_t kMostSiblings = 8;

  void begin_placing() {
    buckets_.begin_round(live_, options_, selection_.library);
    product_buckets_ = 0;
    recycle(scratch_.choices);
    recycle(scratch_.siblings);
  }

  // Within a cell, a node nearly always goes where the same node of the last cell went, as its next
  // row. Checking that guess costs far less than finding the bucket. `turns` may be empty.
  void place(std::span<const std::uint32_t> turns) {
    begin_placing();
    const NodeList& nodes = tape_.nodes;
    Buckets& buckets = buckets_;
    BucketId last = kNone;
    const std::uint32_t* next_turn = turns.data();
    live_.for_units([&](const Unit& unit) {
      const std::uint32_t turn = next_turn == nullptr ? 0 : *next_turn++;
      BucketId id = last == kNone ? kNone : buckets[last].successor;
      if (id == kNone || !buckets.add_if_regular(unit, id)) {
        id = find_bucket(unit, turn, id);
        buckets.add(nodes, unit, id);
        if (last != kNone) buckets[last].successor = id;
      }
      last = id;
    });
  }

  // A window's barrier counts as one more operand of a node. The list scheduler knows nothing of
  // barriers, so within a window `Policy::agenda` goes by depth.
  void place_one_by_one(bool windowed) {
    begin_placing();
    Windows windows(tape_.provenance, buckets_);
    live_.for_each([&](std::uint32_t i) {
      const NodeId node = live_.node(i);
      const bool waits =
          windowed && bucket_kind(tape_, live_.signature(i), options_) == Bucket::Kind::computed;
      const BucketId barrier = waits ? windows.barrier(node) : kNone;
      const BucketId id = options_.policy == Policy::none
                              ? buckets_.open(tape_, options_, live_[i], i + 1, kNone, 0)
                              : find_bucket(live_[i], 0, kNone, barrier);
      buckets_.add(tape_.nodes, live_[i], id);
      if (waits) windows.note(id);
    });
  }

  // Places the round again by list scheduling, if that gives fewer products than it has now.
  void try_critical_path(std::size_t bound) {
    // List scheduling costs about as much as one more product for each this many nodes.
    constexpr std::size_t kNodesPerProduct = 256;
    if ((product_buckets_ - bound) * kNodesPerProduct < live_.size()) return;
    const Turns turns = scratch_.list_scheduler.by_critical_path(tape_, selection_);
    if (turns.count >= product_buckets_) return;
    buckets_.truncate({buckets_.of_round().first, live_.end_node()}, live_);
    place(turns.of_node);
  }

  [[gnu::always_inline]] BucketId find_bucket(const Unit& unit, std::uint32_t turn, BucketId guess,
                                              BucketId lead = kNone) {
    Time latest = lead == kNone ? 0 : buckets_[lead].time;
    for (const NodeId operand : unit.operands()) {
      const BucketId other = buckets_.slot(operand).bucket;
      if (const Time time = buckets_[other].time; lead == kNone || time > latest) {
        lead = other;
        latest = time;
      }
    }
    if (guess != kNone) {
      const Bucket& bucket = buckets_[guess];
      const bool follows = bucket.lead == lead || (bucket.starts_rank && latest < bucket.time);
      if (bucket.unit_kind == unit.kind && follows && bucket.turn == turn) return guess;
    }
    auto& choices = scratch_.choices;
    const std::pair<std::uint64_t, std::uint64_t> key{pack_words(lead.index(), unit.kind), turn};
    if (const auto found = choices.find(key); found != choices.end()) return found->second;
    return choices[key] = choose_bucket(unit, lead, turn);
  }

  [[gnu::noinline]] BucketId choose_bucket(const Unit& unit, BucketId lead, std::uint32_t turn) {
    const SignatureId signature = tape_.nodes[unit.node].signature;
    const Time lead_time = lead == kNone ? 0 : buckets_[lead].time;
    if (bucket_kind(tape_, signature, options_) == Bucket::Kind::slice) {
      return buckets_.open(tape_, options_, unit, lead_time, lead, turn);
    }

    const bool product = is_heavy(tape_.signatures[signature].op);
    Time time = lead_time + 1;
    bool starts_rank = false;
    if (turn != 0) {
      time = turn * kProductTick;
    } else if (product && options_.policy == Policy::automatic) {
      const Time start_of_rank = selection_.products.rank(signature) * kRankTick;
      time = std::max(lead_time - lead_time % kProductTick, start_of_rank) + kProductTick;
      starts_rank = time == start_of_rank + kProductTick;
    }
    // Nothing fuses with what an earlier round computed, so such a lead keeps no nodes apart.
    const bool splits_by_lead = options_.fusion && !product && lead_time > 0;
    auto& siblings = scratch_.siblings[{time, unit.kind}];
    if (siblings.count < (splits_by_lead ? kMostSiblings : 1)) {
      siblings = {buckets_.open(tape_, options_, unit, time, lead, turn), siblings.count + 1};
      buckets_[siblings.last].starts_rank = starts_rank;
      product_buckets_ += product ? 1 : 0;
    }
    return siblings.last;
  }

  void put_in_order(std::vector<BucketId>& order) const {
    order.clear();
    for (const BucketId id : buckets_.of_round()) {
      if (buckets_[id].kind != Bucket::Kind::output) order.push_back(id);
    }
    if (options_.policy == Policy::none) return;  // The tape's order is right already.
    std::ranges::sort(order, [&buckets = buckets_](BucketId a, BucketId b) {
      return buckets[a].time != buckets[b].time ? buckets[a].time < buckets[b].time : a < b;
    });
  }

  // Notes for the profiler why each bucket is not larger.
  void judge(std::span<const BucketId> order, bool meets_bound) {
    auto& so_far = scratch_.buckets_so_far;
    auto& members = scratch_.members_of_signature;
    so_far.resize(tape_.signatures.size());
    members.resize(tape_.signatures.size());
    for (const BucketId id : order) {
      so_far[buckets_[id].signature] = members[buckets_[id].signature] = 0;
    }
    for (const BucketId id : order) members[buckets_[id].signature] += buckets_[id].size;
    for (const BucketId id : order) {
      Bucket& bucket = buckets_[id];
      bucket.beyond_bound =
          !meets_bound && ++so_far[bucket.signature] > scratch_.bounds[bucket.signature];
      bucket.only_one = bucket.size == members[bucket.signature];
    }
  }

  const Tape& tape_;
  Selection& selection_;
  const LiveNodes& live_ = selection_.nodes;
  const PassOptions options_;
  Buckets& buckets_;
  BucketArrays& scratch_;
  std::size_t product_buckets_ = 0;
};

}  // namespace

void bucket_nodes(const Tape& tape, Selection& selection, const PassOptions& options,
                  Buckets& buckets, Schedule& schedule, BucketScratch& scratch) {
  Bucketer(tape, selection, options, buckets, scratch.get()).run(schedule);
}

}  // namespace copse::detail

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
  /// By lead, kind and turn. It lacks those that are a `Bucket::reader`.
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
      place_in_turns(scratch_.list_scheduler.by_mean_depth(tape_, live_, options_).of_node);
    } else {
      place([] { return 0U; });
      if (options_.policy == Policy::automatic && !meets_bound) try_critical_path(bound);
    }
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
    last_without_lead_ = kNone;
    recycle(scratch_.choices);
    recycle(scratch_.siblings);
  }

  /// The bucket of a unit's latest operand, and its time.
  struct Lead {
    BucketId bucket = kNone;
    Time time = 0;
  };

  // Models repeat, so after a unit of one bucket usually comes a unit of the same other bucket: its
  // `successor`. Checking that guess costs far less than finding the bucket. `turn_of_next()` gives
  // each unit's turn, or 0 if no list scheduler chose it.
  template <class TurnOfNext>
  [[gnu::noinline]] void place(TurnOfNext turn_of_next) {
    begin_placing();
    if (live_.size() == 0) return;
    Buckets& buckets = buckets_;
    TurnOfNext peek = turn_of_next;  // A copy, since the loop visits the first unit again.
    BucketId last = find_bucket(live_[0], find_lead(buckets, live_[0].operands()), peek());
    BucketId guess = last;
    const auto place_unit = [&](const Unit& unit, auto operands) __attribute__((always_inline)) {
      const std::uint32_t turn = turn_of_next();
      const Lead lead = find_lead(buckets, operands);
      if (!takes(buckets[guess], unit, lead, turn)) [[unlikely]] {
        guess = find_bucket(unit, lead, turn);
        buckets[last].successor = guess;
      }
      last = std::exchange(guess, buckets[guess].successor);
      buckets.add(unit, operands, last);
    };
    live_.for_units([&](const Unit& unit) {
      if (unit.operand_count == 1) return place_unit(unit, unit.operands().first<1>());
      place_unit(unit, unit.operands());
    });
  }
  void place_in_turns(std::span<const std::uint32_t> turns) {
    place([next = turns.data()]() mutable { return *next++; });
  }

  // A window's barrier counts as one more operand of a node. The list scheduler knows nothing of
  // barriers, so within a window `Policy::agenda` goes by depth.
  void place_one_by_one(bool windowed) {
    begin_placing();
    Windows windows(tape_.provenance, buckets_);
    live_.for_each([&](std::uint32_t i) {
      const bool waits =
          windowed && bucket_kind(tape_, live_.signature(i), options_) == Bucket::Kind::computed;
      const BucketId barrier = waits ? windows.barrier(live_.node(i)) : kNone;
      Lead lead = find_lead(buckets_, live_[i].operands());
      if (barrier != kNone && buckets_[barrier].time >= lead.time) {
        lead = {barrier, buckets_[barrier].time};
      }
      const BucketId id = options_.policy == Policy::none
                              ? buckets_.open(tape_, options_, live_[i], i + 1, kNone)
                              : find_bucket(live_[i], lead, 0);
      buckets_.add(live_[i], live_[i].operands(), id);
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
    place_in_turns(turns.of_node);
  }

  [[gnu::always_inline]] static Lead find_lead(const Buckets& buckets, auto operands) {
    if (operands.empty()) return {};
    const auto of = [&](NodeId operand) -> Lead {
      const BucketId id = buckets.slot(operand).bucket;
      return {id, buckets[id].time};
    };
    Lead lead = of(operands[0]);
    for (std::size_t i = 1; i < operands.size(); ++i) {
      if (const Lead other = of(operands[i]); other.time > lead.time) lead = other;
    }
    return lead;
  }

  static bool has_kind(const Bucket& bucket, const Unit& unit, std::uint32_t turn) {
    return bucket.unit_kind == unit.kind && (turn == 0 || bucket.time == turn * kProductTick);
  }
  /// Whether a unit belongs in a guessed bucket. It may say no of the right one.
  static bool takes(const Bucket& bucket, const Unit& unit, Lead lead, std::uint32_t turn) {
    return has_kind(bucket, unit, turn) &&
           (bucket.lead == lead.bucket || (bucket.starts_rank && lead.time < bucket.time));
  }

  // A unit's lead, kind and turn decide its bucket. Most leads have only one kind of reader, so a
  // lead of this round keeps that reader's bucket itself, and only the others need the map.
  [[gnu::always_inline]] BucketId find_bucket(const Unit& unit, Lead lead, std::uint32_t turn) {
    if (lead.bucket == kNone) {
      if (last_without_lead_ != kNone && has_kind(buckets_[last_without_lead_], unit, turn)) {
        return last_without_lead_;
      }
      return last_without_lead_ = find_among_choices(unit, lead, turn);
    }
    if (lead.time == 0) return find_among_choices(unit, lead, turn);
    const BucketId reader = buckets_[lead.bucket].reader;
    if (reader == kNone) {
      const BucketId chosen = choose_bucket(unit, lead, turn);
      return buckets_[lead.bucket].reader = chosen;
    }
    return has_kind(buckets_[reader], unit, turn) ? reader : find_among_choices(unit, lead, turn);
  }

  [[gnu::noinline]] BucketId find_among_choices(const Unit& unit, Lead lead, std::uint32_t turn) {
    auto& choices = scratch_.choices;
    const std::pair<std::uint64_t, std::uint64_t> key{pack_words(lead.bucket.index(), unit.kind),
                                                      turn};
    if (const auto found = choices.find(key); found != choices.end()) return found->second;
    return choices[key] = choose_bucket(unit, lead, turn);
  }

  [[gnu::noinline]] BucketId choose_bucket(const Unit& unit, Lead lead, std::uint32_t turn) {
    const SignatureId signature = tape_.nodes[unit.node].signature;
    if (bucket_kind(tape_, signature, options_) == Bucket::Kind::slice) {
      return buckets_.open(tape_, options_, unit, lead.time, lead.bucket);
    }

    const bool product = is_heavy(tape_.signatures[signature].op);
    Time time = lead.time + 1;
    bool starts_rank = false;
    if (turn != 0) {
      time = turn * kProductTick;
    } else if (product && options_.policy == Policy::automatic) {
      const Time start_of_rank = selection_.products.rank(signature) * kRankTick;
      time = std::max(lead.time - lead.time % kProductTick, start_of_rank) + kProductTick;
      starts_rank = time == start_of_rank + kProductTick;
    }
    // Nothing fuses with what an earlier round computed, so such a lead keeps no nodes apart.
    const bool splits_by_lead = options_.fusion && !product && lead.time > 0;
    auto& siblings = scratch_.siblings[{time, unit.kind}];
    if (siblings.count < (splits_by_lead ? kMostSiblings : 1)) {
      siblings = {buckets_.open(tape_, options_, unit, time, lead.bucket), siblings.count + 1};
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
  BucketId last_without_lead_ = kNone;  // The bucket of the latest unit with no operands.
};

}  // namespace

void bucket_nodes(const Tape& tape, Selection& selection, const PassOptions& options,
                  Buckets& buckets, Schedule& schedule, BucketScratch& scratch) {
  Bucketer(tape, selection, options, buckets, scratch.get()).run(schedule);
}

}  // namespace copse::detail

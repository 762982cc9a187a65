#include "nn/kfac/block.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace copse::detail::kfac {
namespace {

using Estimator = KfacOptions::Estimator;

/// A log's uses, pooled: errors add up, and inputs are averaged.
struct Pools {
  std::size_t count = 0;
  Doubles vectors;        ///< For each, the error and then the input, unless that is a table's row.
  Doubles table_squares;  ///< For lookups: the diagonal of the inputs' outer products.
};

/// Numbers the pools, and returns that of each use in turn.
std::vector<std::size_t> assign_pools(std::span<const UseLog::Entry* const> all,
                                      Estimator estimator) {
  std::vector<std::size_t> pools;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> by_sample;
  for (const UseLog::Entry* uses : all) {
    for (const std::uint32_t sample : uses->samples) {
      pools.push_back(
          estimator == Estimator::expand
              ? pools.size()
              : by_sample.try_emplace({uses->pass, sample}, by_sample.size()).first->second);
    }
  }
  return pools;
}

/// A use that does not add `bias` has 0 for its input.
Pools pool(std::span<const UseLog::Entry* const> all, Estimator estimator, std::size_t errors,
           std::size_t inputs, const ParameterState* bias, std::size_t table_rows) {
  const std::vector<std::size_t> pool_of = assign_pools(all, estimator);
  Pools pools{pool_of.empty() ? 0 : std::ranges::max(pool_of) + 1};
  Doubles sizes(pools.count);
  for (const std::size_t i : pool_of) ++sizes[i];
  const std::size_t logged = errors + inputs, stride = logged + (bias == nullptr ? 0 : 1);
  pools.vectors.resize(pools.count * stride);

  std::map<std::pair<std::size_t, std::uint32_t>, double> table_shares;
  auto next = pool_of.begin();
  for (const UseLog::Entry* uses : all) {
    for (std::size_t use = 0; use < uses->samples.size(); ++use, ++next) {
      const double share = 1 / sizes[*next];
      const float* from = uses->vectors.data() + use * logged;
      double* to = pools.vectors.data() + *next * stride;
      for (std::size_t i = 0; i < errors; ++i) to[i] += from[i];
      for (std::size_t i = errors; i < logged; ++i) to[i] += share * from[i];
      if (bias != nullptr && uses->bias == bias) to[logged] += share;
      if (table_rows > 0) table_shares[{*next, uses->table_rows[use]}] += share;
    }
  }
  pools.table_squares.resize(table_rows);
  for (const auto& [place, share] : table_shares) {
    pools.table_squares[place.second] += share * share;
  }
  return pools;
}

}  // namespace

Block::Block(ParameterState& weight, ParameterState* bias, UseKind kind, std::size_t gates,
             std::size_t largest_order)
    : weight_(&weight), bias_(bias), kind_(kind) {
  const bool by_columns = kind == UseKind::product;
  const std::size_t inputs = by_columns ? weight.width + (bias == nullptr ? 0 : 1) : weight.rows;
  factors_.push_back({"input", inputs, kind == UseKind::lookup || inputs > largest_order});
  const std::size_t count = by_columns ? gates : 1;
  const std::size_t order = by_columns ? weight.rows / gates : weight.width;
  for (std::size_t gate = 0; gate < count; ++gate) {
    factors_.push_back({"error" + std::to_string(gate), order, order > largest_order});
  }
}

void Block::measure(const UseLog& log, Estimator estimator, const ForEach& for_each) {
  std::vector<const UseLog::Entry*> all;
  for (const UseLog::Entry& uses : log.uses) {
    if (uses.kind == kind_) all.push_back(&uses);
  }
  const bool is_table = kind_ == UseKind::lookup;
  const std::size_t gate = factors_.back().order, errors = gate * (factors_.size() - 1);
  const std::size_t inputs = is_table ? 0 : factors_.front().order;
  Pools pools = pool(all, estimator, errors, inputs - (bias_ == nullptr ? 0 : 1), bias_,
                     is_table ? weight_->rows : 0);
  for_each(factors_.size(), [&](std::size_t i) {
    Factor& factor = factors_[i];
    if (i == 0 && is_table) {
      factor.statistic = std::move(pools.table_squares);
    } else {
      const std::size_t first = pools.count == 0 ? 0 : i == 0 ? errors : (i - 1) * gate;
      factor.measure({pools.vectors.data() + first, pools.count, factor.order, errors + inputs});
    }
  });
}

bool Block::observe(Index uses, Index samples, const KfacOptions& options) {
  for (const Factor& factor : factors_) {
    if (!std::ranges::all_of(factor.statistic, [](double x) { return std::isfinite(x); })) {
      return false;
    }
  }
  const auto n = static_cast<double>(samples);
  const double pools = options.estimator == Estimator::expand ? static_cast<double>(uses) : n;
  factors_.front().observe(1 / pools, options.decay);
  // If the loss is a mean over n samples, each error that was logged is 1/n of the sample's own.
  const double scale = options.loss == KfacOptions::Loss::mean ? n : 1 / n;
  for (Factor& error : factors().subspan(1)) error.observe(scale, options.decay);
  return true;
}

void Block::append(Doubles Factor::*matrix, Doubles& flat) const {
  for (const Factor& factor : factors_) {
    flat.insert(flat.end(), (factor.*matrix).begin(), (factor.*matrix).end());
  }
}

std::size_t Block::inverses_size() const {
  std::size_t size = 0;
  for (const Factor& factor : factors_) size += factor.size();
  return size;
}

std::size_t Block::write_inverses(std::span<double> flat, std::size_t offset) const {
  for (const Factor& factor : factors_) {
    std::ranges::copy(factor.inverse, flat.subspan(offset).begin());
    offset += factor.size();
  }
  return offset;
}

std::size_t Block::read_inverses(std::span<const double> flat, std::size_t offset) {
  flat = flat.subspan(offset);
  for (Factor& factor : factors_) factor.inverse = take_front(flat, factor.size());
  const auto input = factors().first(1), errors = factors().subspan(1);
  const bool by_columns = kind_ == UseKind::product;
  preconditioner_ = std::make_unique<Preconditioner>(*weight_, bias_, by_columns ? errors : input,
                                                     by_columns ? input[0] : errors[0]);
  return offset + inverses_size();
}

void Block::list_in(KfacBlock& listing) const {
  for (const Factor& factor : factors_) {
    const auto add = [&](const char* role, const Doubles& matrix, std::size_t columns) {
      if (matrix.empty()) return;
      listing.matrices.push_back({factor.name + role, static_cast<Index>(matrix.size() / columns),
                                  static_cast<Index>(columns)});
      listing.bytes += matrix.size() * sizeof(double);
    };
    add(".statistic", factor.statistic, 1);
    add(".average", factor.average, factor.size() / factor.order);
    add(".inverse", factor.inverse, factor.size() / factor.order);
  }
  if (preconditioner_) listing.bytes += preconditioner_->bytes();
}

}  // namespace copse::detail::kfac

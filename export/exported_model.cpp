// The file around the cells: a checkpoint with a few keys of metadata.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <copse/checkpoint.h>
#include <copse/error.h>
#include <copse/export.h>

#include "export/program.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::Json;

namespace {

using Metadata = std::map<std::string, std::string>;

constexpr std::string_view kOwnPrefix = "copse.";
constexpr const char* kVersionKey = "copse.format_version";
constexpr const char* kCellsKey = "copse.cells";
constexpr const char* kFrozenKey = "copse.frozen";
constexpr const char* kChecksumKey = "copse.checksum";
constexpr const char* kVersion = "1";

/// Of all else in the file.
std::string checksum_of(const TensorMap& tensors, const Metadata& metadata) {
  XXH64_hash_t hash = 0;
  const auto add = [&](const auto& bytes) {
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  };
  for (const auto& [key, value] : metadata) {
    if (key == kChecksumKey) continue;
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : tensors) {
    add(name);
    add(tensor.bytes());
  }
  return fmt::format("{:016x}", hash);
}

void write_model(const std::filesystem::path& path, const std::string& cells,
                 const ParameterSet& weights, Metadata metadata) {
  Json frozen = Json::array();
  for (const Parameter& each : weights) {
    detail::check_utf8(each.name(), path.string(), "the tensor name");
    if (!each.requires_grad()) frozen.push_back(each.name());
  }
  TensorMap tensors = weights.state();
  metadata.insert({{kVersionKey, kVersion}, {kCellsKey, cells}, {kFrozenKey, frozen.dump()}});
  metadata.emplace(kChecksumKey, checksum_of(tensors, metadata));
  save_checkpoint(path, {std::move(tensors), std::move(metadata)});
}

/// Calls `action`, and puts `where` before the message of any error.
auto within(const std::string& where, const auto& action) try {
  return action();
} catch (const Error& error) {
  detail::fail(where, "{}", error.what());
}

std::string name_cell(std::string_view name) { return "cell " + detail::quote(name); }

}  // namespace

void export_model(const std::filesystem::path& path,
                  const std::map<std::string, CellToExport>& cells, const ExportOptions& options) {
  for (const auto& [key, value] : options.metadata) {
    if (key.starts_with(kOwnPrefix)) {
      detail::fail("export_model", "the metadata key '{}' starts with '{}', which is reserved", key,
                   kOwnPrefix);
    }
  }
  ParameterSet weights = options.parameters;
  Json described = Json::object();
  for (const auto& named : cells) {
    detail::check_utf8(named.first, "export_model", "the name of a cell");
    described[named.first] = within("export_model: " + name_cell(named.first),
                                    [&] { return detail::describe_cell(named.second, weights); });
  }
  write_model(path, described.dump(), weights, options.metadata);
}

struct ExportedModel::State {
  struct LoadedCell {
    std::shared_ptr<const detail::CellInterpreter> interpreter;
    TracedFunction inference, training;
  };

  explicit State(Checkpoint file);
  void read_weights(const Checkpoint& file);
  void read_cells();
  const LoadedCell& operator[](std::string_view name) const;

  std::string description;
  std::map<std::string, LoadedCell, std::less<>> cells;
  ParameterSet weights;
  Metadata metadata;
};

ExportedModel::State::State(Checkpoint file) {
  Metadata& all = file.metadata;
  if (!all.contains(kVersionKey) || !all.contains(kCellsKey)) {
    throw Error("it is no exported model, since its metadata has no cells or no format version");
  }
  if (all[kVersionKey] != kVersion) {
    throw Error(fmt::format("its format version is {}, but this release reads {}; upgrade Copse",
                            detail::quote(all[kVersionKey]), kVersion));
  }
  description = all[kCellsKey];
  read_weights(file);
  read_cells();
  // Last, so that a fault which can be named is.
  if (all.contains(kChecksumKey) && all[kChecksumKey] != checksum_of(file.tensors, all)) {
    throw Error("its contents do not match their checksum, so the file is damaged");
  }
  std::erase_if(all, [](const auto& entry) { return entry.first.starts_with(kOwnPrefix); });
  metadata = std::move(all);
}

void ExportedModel::State::read_weights(const Checkpoint& file) {
  for (const auto& [name, tensor] : file.tensors) weights.add(Parameter(name, tensor));
  const auto found = file.metadata.find(kFrozenKey);
  if (found == file.metadata.end()) return;
  const Json frozen = detail::read_json(found->second, kFrozenKey, "an array of names");
  for (const Json& name : frozen) {
    if (!name.is_string()) detail::fail(kFrozenKey, "expected an array of names");
    weights[name.get<std::string>()].set_requires_grad(false);
  }
}

void ExportedModel::State::read_cells() {
  const auto all =
      std::make_shared<const Json>(detail::read_json(description, kCellsKey, "an object"));
  if (!all->is_object()) detail::fail(kCellsKey, "expected an object");
  for (const auto& item : all->items()) {
    const std::string where = name_cell(item.key());
    const auto interpreter = within(where, [&] {
      return std::make_shared<const detail::CellInterpreter>(
          std::shared_ptr<const Json>(all, &item.value()), weights);
    });
    const auto function = [&](bool training) {
      return TracedFunction([=](std::span<const Expr> inputs) {
        return within(where, [&] { return interpreter->record(inputs, training); });
      });
    };
    cells.emplace(item.key(), LoadedCell{interpreter, function(false), function(true)});
  }
}

auto ExportedModel::State::operator[](std::string_view name) const -> const LoadedCell& {
  const auto found = cells.find(name);
  if (found != cells.end()) return found->second;
  std::string names;
  for (const auto& [each, cell] : cells) names += (names.empty() ? "" : ", ") + detail::quote(each);
  detail::fail("exported model", "there is no {} among [{}]", name_cell(name), names);
}

ExportedModel::ExportedModel(const std::filesystem::path& path) {
  Checkpoint file = load_checkpoint(path);
  state_ = within(path.string(), [&] { return std::make_shared<const State>(std::move(file)); });
}

const TracedFunction& ExportedModel::function(std::string_view name, bool training) const {
  const State::LoadedCell& cell = (*state_)[name];
  return training ? cell.training : cell.inference;
}

void ExportedModel::check_counts(std::string_view name, std::size_t inputs,
                                 std::size_t outputs) const {
  const detail::CellInterpreter& cell = *(*state_)[name].interpreter;
  if (cell.inputs().size() != inputs || cell.output_count() != outputs) {
    detail::fail(name_cell(name), "it has {} inputs and {} outputs, not {} and {}",
                 cell.inputs().size(), cell.output_count(), inputs, outputs);
  }
}

std::vector<std::string> ExportedModel::cell_names() const {
  std::vector<std::string> names;
  names.reserve(state_->cells.size());
  for (const auto& [name, cell] : state_->cells) names.push_back(name);
  return names;
}

const std::vector<CellInputType>& ExportedModel::input_types(std::string_view name) const {
  return (*state_)[name].interpreter->inputs();
}

const ParameterSet& ExportedModel::parameters() const { return state_->weights; }

const Metadata& ExportedModel::metadata() const { return state_->metadata; }

void ExportedModel::save(const std::filesystem::path& path) const {
  write_model(path, state_->description, state_->weights, state_->metadata);
}

}  // namespace copse

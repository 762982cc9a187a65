// A safetensors file is the length of its header in 8 bytes, the header in JSON, and then the
// tensors' data back to back. Everything is little-endian.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include <copse/checkpoint.h>
#include <copse/error.h>

#include "io/atomic_file.h"
#include "io/json.h"
#include "io/stored_types.h"
#include "io/text.h"
#include "io/text_file.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::fail;
using detail::Json;
using detail::quote;
using detail::stored_types;
using detail::StoredType;

namespace {

static_assert(std::endian::native == std::endian::little, "numbers are stored as they are held");

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::uint64_t kLongestHeader = 100'000'000;  // the format's own limit

/// A tensor to be saved.
struct Outgoing {
  const std::string* name;
  const Tensor* tensor;
  const StoredType* type;
};

/// The tensors in the order that their data is written. Those with the largest elements go first,
/// so that all are aligned.
std::vector<Outgoing> in_file_order(const TensorMap& tensors) {
  std::vector<Outgoing> order;
  for (const auto& [name, tensor] : tensors) {
    const auto type =
        std::ranges::find(stored_types(), std::optional(tensor.dtype()), &StoredType::saves);
    order.push_back({&name, &tensor, &*type});
  }
  std::ranges::stable_sort(order, std::greater(), [](const Outgoing& t) { return t.type->bytes; });
  return order;
}

void write_elements(detail::AtomicFile& file, const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return file.write(tensor.bytes());
  const std::vector<bool> flags = tensor.to_vector<bool>();
  const std::vector<std::uint8_t> bytes(flags.begin(), flags.end());
  file.write(std::as_bytes(std::span(bytes)));
}

std::string encode_header(const Checkpoint& checkpoint, std::span<const Outgoing> tensors,
                          std::string_view file) {
  Json header = Json::object();
  for (const auto& [key, value] : checkpoint.metadata) {
    detail::check_utf8(key, file, "the metadata key");
    detail::check_utf8(value, file, "the metadata value");
    header[std::string(kMetadataKey)][key] = value;
  }
  std::size_t offset = 0;
  for (const auto& [name, tensor, type] : tensors) {
    detail::check_utf8(*name, file, "the tensor name");
    if (*name == kMetadataKey) fail(file, "found a tensor named '{}', which is reserved", *name);
    const auto extents = tensor->shape().extents();
    const std::size_t begin = std::exchange(offset, offset + tensor->size() * type->bytes);
    header[*name] = {{"dtype", type->name},
                     {"shape", std::vector(extents.begin(), extents.end())},
                     {"data_offsets", {begin, offset}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // aligns the data for readers that map the file
  if (text.size() > kLongestHeader) {
    fail(file, "found {} bytes of names and metadata, expected at most {}", text.size(),
         kLongestHeader);
  }
  return text;
}

bool is_skipped(std::string_view name, std::string_view skipped_prefix) {
  return !skipped_prefix.empty() && name.starts_with(skipped_prefix);
}

/// What the header says of one tensor.
struct Entry {
  std::string name;
  std::string where;       // "FILE: tensor 'NAME'"
  const StoredType* type;  // null if the tensor is skipped
  Shape shape;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

std::vector<Index> decode_integers(const Json& fields, const char* key, std::string_view where) {
  const auto is_index = [](const Json& value) {
    return value.is_number_unsigned() && std::in_range<Index>(value.get<std::uint64_t>());
  };
  const auto array = fields.find(key);
  if (array == fields.end() || !array->is_array() ||
      !std::all_of(array->begin(), array->end(), is_index)) {
    fail(where, "found no valid \"{}\", expected an array of non-negative integers", key);
  }
  return array->get<std::vector<Index>>();
}

const StoredType& decode_dtype(const Json& fields, std::string_view where) {
  const auto field = fields.find("dtype");
  if (field == fields.end() || !field->is_string()) {
    fail(where, "found no valid \"dtype\", expected a string");
  }
  const auto& name = field->get_ref<const std::string&>();
  const auto type = std::ranges::find(stored_types(), name, &StoredType::name);
  if (type == stored_types().end()) {
    fail(where, "found dtype {}, expected F32, F16, BF16, F64, BOOL or an integer", quote(name));
  }
  return *type;
}

Shape decode_shape(const Json& fields, std::string_view where) {
  const std::vector<Index> extents = decode_integers(fields, "shape", where);
  // `Shape` checks the rank too, but its message would list every extent of a corrupt header.
  if (extents.size() > Shape::kMaxRank) {
    fail(where, "found {} axes, expected at most {}", extents.size(), Shape::kMaxRank);
  }
  try {
    return Shape(extents);
  } catch (const Error& error) {
    fail(where, "{}", error.what());
  }
}

Entry decode_entry(const std::string& name, const Json& fields, std::string_view file, bool skip) {
  const std::string where = fmt::format("{}: tensor {}", file, quote(name));
  const StoredType* type = skip ? nullptr : &decode_dtype(fields, where);
  const Shape shape = skip ? Shape() : decode_shape(fields, where);
  const std::vector<Index> offsets = decode_integers(fields, "data_offsets", where);
  if (offsets.size() != 2) fail(where, "found {} data offsets, expected 2", offsets.size());

  Entry entry{name,
              where,
              type,
              shape,
              static_cast<std::uint64_t>(offsets[0]),
              static_cast<std::uint64_t>(offsets[1])};
  if (skip) {
    if (entry.end < entry.begin) fail(where, "found data offsets that run backwards");
    return entry;
  }
  const std::uint64_t bytes = shape.size() * type->bytes;
  if (entry.begin + bytes != entry.end) {
    fail(where, "found data offsets [{}, {}], expected {} bytes for {} {}", entry.begin, entry.end,
         bytes, type->name, shape);
  }
  return entry;
}

std::map<std::string, std::string> decode_metadata(const Json& object, std::string_view file) {
  if (!object.is_object() && !object.is_null()) {
    fail(file, "found a JSON {} as the metadata, expected an object", object.type_name());
  }
  std::map<std::string, std::string> metadata;
  for (const auto& item : object.items()) {
    if (!item.value().is_string()) {
      fail(file, "found a JSON {} as metadata {}, expected a string", item.value().type_name(),
           quote(item.key()));
    }
    metadata[item.key()] = item.value().get<std::string>();
  }
  return metadata;
}

/// Sorts the entries into file order and checks that they tile the data exactly. After this, no
/// tensor can ask for memory out of proportion to the file.
void check_layout(std::vector<Entry>& entries, std::uint64_t data_size, std::string_view file) {
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::tie(e.begin, e.end, e.name); });
  std::uint64_t offset = 0;
  for (const Entry& entry : entries) {
    if (entry.end > data_size) {
      fail(entry.where, "found {} bytes of data, expected at least {}; the file may be truncated",
           data_size, entry.end);
    }
    if (entry.begin != offset) {
      fail(entry.where, "found {} at data offset {}, expected it to start at {}",
           entry.begin < offset ? "an overlap" : "a gap", entry.begin, offset);
    }
    offset = entry.end;
  }
  if (offset != data_size) fail(file, "found {} bytes of data, expected {}", data_size, offset);
}

/// A weight that several modules share is stored once, and the metadata maps its other names to
/// that one. This adds a copy under each. Such names have a dot, unlike most other metadata.
void add_tied_weights(Checkpoint& checkpoint, std::string_view skipped_prefix,
                      std::string_view file) {
  constexpr std::size_t kMostGrowth = 64;  // So that memory stays in proportion to the file.
  std::size_t stored = 0, copied = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) stored += tensor.bytes().size();
  TensorMap copies;
  for (const auto& [alias, name] : checkpoint.metadata) {
    const auto original = checkpoint.tensors.find(name);
    if (original == checkpoint.tensors.end() || alias.find('.') == std::string::npos ||
        is_skipped(alias, skipped_prefix)) {
      continue;
    }
    copied += original->second.bytes().size();
    if (copied > kMostGrowth * stored) {
      fail(file, "found tied weights of over {} times the stored ones, which is the limit",
           kMostGrowth);
    }
    copies.emplace(alias, original->second);
  }
  checkpoint.tensors.merge(copies);
}

/// Reads a safetensors file from front to back.
class Loader {
 public:
  explicit Loader(const std::filesystem::path& path)
      : name_(path.string()), file_(detail::open_file(path)) {
    // The size comes from the open file, since a concurrent save may have replaced that at `path`.
    const std::streamoff size = file_.seekg(0, std::ios::end).tellg();
    if (!file_.seekg(0)) fail(name_, "found a pipe, expected a safetensors file");
    remaining_ = size;
  }

  Checkpoint load(std::string_view skipped_prefix) {
    Checkpoint checkpoint;
    std::vector<Entry> entries;
    const Json header = read_header();
    for (const auto& item : header.items()) {
      if (item.key() == kMetadataKey) {
        checkpoint.metadata = decode_metadata(item.value(), name_);
      } else {
        const bool skip = is_skipped(item.key(), skipped_prefix);
        entries.push_back(decode_entry(item.key(), item.value(), name_, skip));
      }
    }
    check_layout(entries, remaining_, name_);
    for (const Entry& entry : entries) {
      if (entry.type != nullptr) {
        checkpoint.tensors.emplace(entry.name, read_tensor(entry));
      } else {
        file_.seekg(static_cast<std::streamoff>(entry.end - entry.begin), std::ios::cur);
      }
    }
    add_tied_weights(checkpoint, skipped_prefix, name_);
    return checkpoint;
  }

 private:
  Json read_header() {
    if (remaining_ < sizeof(std::uint64_t)) {
      fail(name_, "found only {} bytes, expected a safetensors file", remaining_);
    }
    const std::uint64_t length = read<std::uint64_t>(1).front();
    if (length > std::min(remaining_, kLongestHeader)) {
      if (length > kLongestHeader || (remaining_ > 0 && file_.peek() != '{')) {
        fail(name_, "found the bytes {} at the start; the file is not safetensors",
             quote({reinterpret_cast<const char*>(&length), sizeof length}));
      }
      fail(name_, "found {} bytes for a header of {}; the file is truncated", remaining_, length);
    }
    const std::vector<char> text = read<char>(length);
    Json header = detail::read_json({text.data(), text.size()}, name_, "a safetensors header");
    if (!header.is_object()) {
      fail(name_, "found a JSON {} as the header, expected an object", header.type_name());
    }
    return header;
  }

  Tensor read_tensor(const Entry& entry) {
    Tensor tensor = Tensor::zeros({entry.shape, entry.type->held_as});
    if (entry.type->widen == nullptr) {
      read_into(tensor.bytes());
    } else if (!entry.type->widen(read<std::byte>(entry.end - entry.begin), tensor)) {
      fail(entry.where, "found a value of {} that int64 cannot hold", entry.type->name);
    }
    return tensor;
  }

  template <class T>
  std::vector<T> read(std::size_t count) {
    std::vector<T> items(count);
    read_into(std::as_writable_bytes(std::span(items)));
    return items;
  }

  void read_into(std::span<std::byte> bytes) {
    if (!file_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
      fail(name_, "cannot read: {}", file_.eof() ? "the file ended early" : "input/output error");
    }
    remaining_ -= bytes.size();
  }

  std::string name_;
  std::ifstream file_;
  std::uint64_t remaining_ = 0;
};

}  // namespace

void Checkpoint::add(std::string_view prefix, const TensorMap& group) {
  for (const auto& [name, tensor] : group) {
    tensors.insert_or_assign(std::string(prefix) + name, tensor);
  }
}

TensorMap Checkpoint::group(std::string_view prefix) const {
  TensorMap found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found.emplace(name.substr(prefix.size()), tensor);
  }
  return found;
}

void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  const std::vector<Outgoing> tensors = in_file_order(checkpoint.tensors);
  const std::string header = encode_header(checkpoint, tensors, path.string());
  const std::uint64_t length = header.size();
  detail::AtomicFile file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(std::as_bytes(std::span(header)));
  for (const Outgoing& each : tensors) write_elements(file, *each.tensor);
  file.commit();
}

void check_writable(const std::filesystem::path& path) { const detail::AtomicFile trial(path); }

Checkpoint load_checkpoint(const std::filesystem::path& path, std::string_view skipped_prefix) {
  return Loader(path).load(skipped_prefix);
}

}  // namespace copse

// A safetensors file is the length of its header in 8 bytes, the header in JSON, and then the
// tensors' data back to back. Everything is little-endian.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include <copse/checkpoint.h>
#include <copse/error.h>

#include "io/atomic_file.h"
#include "io/input.h"
#include "io/json.h"
#include "io/text.h"
#include "runtime/support/fail.h"

namespace copse {

using detail::fail;
using detail::Json;
using detail::quote;

namespace {

static_assert(std::endian::native == std::endian::little, "numbers are stored as they are held");

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::uint64_t kLongestHeader = 100'000'000;  // the format's own limit

float from_f16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1F;
  const int fraction = bits & 0x3FF;
  float magnitude = 0;
  if (exponent == 0) {
    magnitude = static_cast<float>(fraction) * 0x1p-24F;
  } else {
    magnitude =
        std::bit_cast<float>((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

struct StoredType {
  std::string_view name;
  std::uint64_t bytes;
  DType held_as;
  float (*widen)(std::uint16_t) = nullptr;  ///< For 16-bit types, which load as float32.
};

constexpr StoredType kStoredTypes[] = {{"F32", 4, DType::float32},
                                       {"F64", 8, DType::float64},
                                       {"I64", 8, DType::int64},
                                       {"F16", 2, DType::float32, from_f16},
                                       {"BF16", 2, DType::float32, from_bf16}};

std::string_view encode_dtype(const std::string& name, DType dtype, std::string_view file) {
  const auto* type = std::ranges::find(kStoredTypes, dtype, &StoredType::held_as);
  if (type == std::end(kStoredTypes)) {
    fail(file, "found the tensor '{}' in {}, expected float32, float64 or int64", name, dtype);
  }
  return type->name;
}

/// The tensors in the order that their data is written. Those with 8-byte elements go first, so
/// that all are aligned.
std::vector<const TensorMap::value_type*> in_file_order(const TensorMap& tensors) {
  std::vector<const TensorMap::value_type*> order;
  for (const auto& named : tensors) order.push_back(&named);
  std::stable_partition(order.begin(), order.end(),
                        [](const auto* named) { return named->second.dtype() != DType::float32; });
  return order;
}

std::string encode_header(const Checkpoint& checkpoint, std::string_view file) {
  Json header = Json::object();
  for (const auto& [key, value] : checkpoint.metadata) {
    detail::check_utf8(key, file, "the metadata key");
    detail::check_utf8(value, file, "the metadata value");
    header[std::string(kMetadataKey)][key] = value;
  }
  std::size_t offset = 0;
  for (const auto* named : in_file_order(checkpoint.tensors)) {
    const auto& [name, tensor] = *named;
    detail::check_utf8(name, file, "the tensor name");
    if (name == kMetadataKey) fail(file, "found a tensor named '{}', which is reserved", name);
    const auto extents = tensor.shape().extents();
    const std::size_t begin = std::exchange(offset, offset + tensor.bytes().size());
    header[name] = {{"dtype", encode_dtype(name, tensor.dtype(), file)},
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
  const auto* type = std::ranges::find(kStoredTypes, name, &StoredType::name);
  if (type == std::end(kStoredTypes)) {
    fail(where, "found dtype {}, expected F32, F16, BF16, F64 or I64", quote(name));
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
        const bool skip = !skipped_prefix.empty() && item.key().starts_with(skipped_prefix);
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
    return checkpoint;
  }

 private:
  Json read_header() {
    if (remaining_ < sizeof(std::uint64_t)) {
      fail(name_, "found only {} bytes, expected a safetensors file", remaining_);
    }
    const std::uint64_t length = read<std::uint64_t>(1).front();
    if (const std::uint64_t limit = std::min(remaining_, kLongestHeader); length > limit) {
      fail(name_,
           "found a header length of {}, expected at most {}; the file is truncated or is not "
           "safetensors",
           length, limit);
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
    } else {
      std::ranges::transform(read<std::uint16_t>(tensor.size()), tensor.values().begin(),
                             entry.type->widen);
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
  const std::string header = encode_header(checkpoint, path.string());
  const std::uint64_t length = header.size();
  detail::AtomicFile file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(std::as_bytes(std::span(header)));
  for (const auto* named : in_file_order(checkpoint.tensors)) file.write(named->second.bytes());
  file.commit();
}

void check_writable(const std::filesystem::path& path) { const detail::AtomicFile trial(path); }

Checkpoint load_checkpoint(const std::filesystem::path& path, std::string_view skipped_prefix) {
  return Loader(path).load(skipped_prefix);
}

}  // namespace copse

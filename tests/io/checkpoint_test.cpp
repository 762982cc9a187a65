#include <cmath>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <limits>
#include <string>
#include <vector>

#include <sys/resource.h>

#include <copse/checkpoint.h>
#include <copse/parameter_set.h>

#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace copse {

namespace {

namespace fs = std::filesystem;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Checkpoint sample_checkpoint() {
  return {.tensors = {{"weight", Tensor({2, 3}, {1, -2, 0.1F, 1e-40F, kInfinity, 6})},
                      {"scalar", Tensor({}, {7})},
                      {"wide", Tensor({2}, std::vector{0.1, 1e300})},
                      {"whole", Tensor({}, std::vector<Index>{INT64_MIN + 1})},
                      {"mask", Tensor({3}, {1, 0, 1}).to(DType::boolean)},
                      {"empty", Tensor({0, 4})}},
          .metadata = {{"labels", R"(["é"])"}}};
}

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::string container(const std::string& header, const std::string& data = "") {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

/// A file with one tensor, "t".
std::string one_tensor(const char* dtype, const char* shape, const std::string& data) {
  return container(std::string(R"({"t":{"dtype":")") + dtype + R"(","shape":)" + shape +
                       R"(,"data_offsets":[0,)" + std::to_string(data.size()) + "]}}",
                   data);
}

Checkpoint load_bytes(const std::string& bytes) {
  const TempDir directory;
  return load_checkpoint(write_file(directory / "in", bytes));
}

Index count_files(const TempDir& directory) {
  return std::distance(fs::directory_iterator(directory.path()), fs::directory_iterator());
}

/// Makes writes past a size fail for as long as it lives, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit{bytes, old_limit_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  void (*old_handler_)(int);
  rlimit old_limit_{};
};

}  // namespace

TEST_CASE("tensors with a given prefix are skipped, whatever their dtype") {
  const TempDir dir;
  const auto path = write_file(
      dir / "mixed", container(R"({"state.step":{"dtype":"C64","shape":[],"data_offsets":[0,8]},)"
                               R"("w":{"dtype":"F32","shape":[1],"data_offsets":[8,12]}})",
                               bytes_of<std::int64_t>({3}) + bytes_of<float>({2})));
  CHECK(load_checkpoint(path, "state.").tensors == TensorMap{{"w", Tensor({1}, {2})}});
  CHECK_FAILS(load_checkpoint(path), "found dtype 'C64'");
}

TEST_CASE("a checkpoint survives a round trip") {
  const TempDir directory;
  for (const Checkpoint& saved : {sample_checkpoint(), Checkpoint()}) {
    save_checkpoint(directory / "model", saved);
    const Checkpoint loaded = load_checkpoint(directory / "model");
    CHECK(loaded.tensors == saved.tensors);
    CHECK(loaded.metadata == saved.metadata);
    CHECK(count_files(directory) == 1);
  }
}

TEST_CASE("groups of tensors go in and come out by a prefix") {
  Checkpoint checkpoint;
  checkpoint.add("a.", {{"x", Tensor({}, {1})}, {"y", Tensor({}, {2})}});
  checkpoint.add("", {{"a.x", Tensor({}, {3})}, {"b.x", Tensor()}});
  CHECK(checkpoint.group("a.") == TensorMap{{"x", Tensor({}, {3})}, {"y", Tensor({}, {2})}});
}

TEST_CASE("a checkpoint is safetensors with aligned data") {
  const TempDir directory;
  save_checkpoint(directory / "model", {.tensors = {{"t", Tensor({2}, {1, 2})}}});
  CHECK(read_file(directory / "model") ==
        container(R"({"t":{"data_offsets":[0,8],"dtype":"F32","shape":[2]}}  )",
                  bytes_of<float>({1, 2})));
}

TEST_CASE("narrow float types are widened to float32") {
  const auto load = [](const char* dtype, const char* shape, const std::string& data) {
    return load_bytes(one_tensor(dtype, shape, data)).tensors.at("t");
  };
  CHECK(load("F16", "[5]", bytes_of<std::uint16_t>({0x3C00, 0xC100, 0x0001, 0x7BFF, 0xFC00})) ==
        Tensor({5}, {1, -2.5F, 0x1p-24F, 65504, -kInfinity}));
  CHECK(std::isnan(load("F16", "[]", bytes_of<std::uint16_t>({0x7E00})).item()));
  CHECK(load("BF16", "[2]", bytes_of<std::uint16_t>({0x3F80, 0xC020})) == Tensor({2}, {1, -2.5F}));
  CHECK_FAILS(load("F8_E4M3", "[]", "1"), "in: tensor 't': found dtype 'F8_E4M3', expected F32");
}

TEST_CASE("float16 and bfloat16 are saved in two bytes, and load as float32") {
  const TempDir directory;
  const Tensor x({3}, {1, -2.5F, 0.1F});
  const Tensor half = x.to(DType::float16), brain = x.to(DType::bfloat16);
  save_checkpoint(directory / "file", {{{"a", half}, {"b", brain}, {"c", x}}});
  const std::string bytes = read_file(directory / "file");
  CHECK(bytes.ends_with(bytes_of<std::uint16_t>({0x3C00, 0xC100, 0x2E66, 0x3F80, 0xC020, 0x3DCD})));
  CHECK(load_checkpoint(directory / "file").tensors ==
        TensorMap{{"a", half.to(DType::float32)}, {"b", brain.to(DType::float32)}, {"c", x}});
}

TEST_CASE("integers of every size load as int64, and BOOL as boolean") {
  const auto check = [&]<class Number>(const char* dtype, Number) {
    const std::vector<Number> numbers{std::numeric_limits<Number>::min(), 100};
    CHECK(load_bytes(one_tensor(dtype, "[2]", bytes_of(numbers))).tensors.at("t") ==
          Tensor({2}, std::vector<Index>(numbers.begin(), numbers.end())));
  };
  check("I8", std::int8_t{});
  check("I16", std::int16_t{});
  check("I32", std::int32_t{});
  check("U8", std::uint8_t{});
  check("U16", std::uint16_t{});
  check("U32", std::uint32_t{});
  check("U64", std::uint64_t{});
  CHECK(load_bytes(one_tensor("U8", "[]", "\xFF")).tensors.at("t").item<Index>() == 255);
  CHECK_FAILS(load_bytes(one_tensor("U64", "[]", bytes_of<std::uint64_t>({UINT64_MAX}))),
              "a value of U64 that int64 cannot hold");
  CHECK(load_bytes(one_tensor("BOOL", "[2]", bytes_of<char>({1, 0}))).tensors.at("t") ==
        Tensor({2}, {1, 0}).to(DType::boolean));
}

TEST_CASE("a tied weight loads under each of its names, into a model with either or both") {
  const Checkpoint tied = load_bytes(
      container(R"({"__metadata__":{"embed.weight":"decoder.weight","best":"decoder.weight"},)"
                R"("decoder.weight":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})",
                bytes_of<float>({1, 2})));
  const Tensor weight({2}, {1, 2});
  CHECK(tied.tensors == TensorMap{{"decoder.weight", weight}, {"embed.weight", weight}});
  ParameterSet parameters;
  for (const char* name : {"embed.weight", "decoder.weight"}) {
    const Parameter parameter = parameters.add(name, {2}, init::uniform(1));
    parameters.load(tied.tensors);
    CHECK(parameter.value() == weight);
  }
}

TEST_CASE("a checkpoint cut short anywhere is refused") {
  const TempDir directory;
  save_checkpoint(directory / "model", sample_checkpoint());
  const std::string bytes = read_file(directory / "model");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_FAILS(load_bytes(bytes.substr(0, size)), size < 8 ? "found only" : "truncated");
  }
}

TEST_CASE("a damaged checkpoint is refused with the reason") {
  CHECK_FAILS(load_bytes("(3 (2 good) (2 film))"), "is not safetensors");
  CHECK_FAILS(load_bytes(std::string("PK\x03\x04\0\0\0\0", 8) + "archive/data.pkl"),
              R"(found the bytes 'PK\x03\x04\x00\x00\x00\x00' at the start; the file is not)");
  CHECK_FAILS(load_bytes(container("{\"t\"")), "in: found invalid JSON");
  CHECK_FAILS(load_bytes(container("[]")), "found a JSON array as the header");
  CHECK_FAILS(load_bytes(container(R"({"t":3})")), "found no valid \"dtype\"");
  CHECK_FAILS(load_bytes(container(R"({"__metadata__":{"k":1}})")), "number as metadata 'k'");
  CHECK_FAILS(load_bytes(container("{}", "spare")), "found 5 bytes of data, expected 0");
  CHECK_FAILS(load_bytes(one_tensor("F32", "[-1]", "")), "found no valid \"shape\"");
  CHECK_FAILS(load_bytes(one_tensor("F32", "[2]", "1234")), "expected 8 bytes for F32 [2]");
  CHECK_FAILS(load_bytes(one_tensor("F32", "[1,1,1,1,1,1,1]", "1234")), "found 7 axes");
  CHECK_FAILS(load_bytes(one_tensor("F32", "[4294967296,4294967296]", "")), "elements");
  CHECK_FAILS(load_bytes(container(R"({"a":{"dtype":"F32","shape":[],"data_offsets":[0,4]},)"
                                   R"("b":{"dtype":"F32","shape":[],"data_offsets":[2,6]}})",
                                   "123456")),
              "tensor 'b': found an overlap");
}

TEST_CASE("a failed save leaves the old checkpoint and nothing else") {
  const TempDir directory;
  const auto path = write_file(directory / "model", "old");
  const auto save_on_full_disk = [&] {
    const FileSizeLimit limit(1000);
    save_checkpoint(path, {.tensors = {{"t", Tensor(Shape{1000})}}});
  };
  CHECK_FAILS(save_on_full_disk(), "model: cannot write: File too large");
  CHECK_FAILS(save_checkpoint(path, {.tensors = {{"__metadata__", Tensor()}}}), "reserved");
  CHECK_FAILS(save_checkpoint(path, {.metadata = {{"k", "\xFF"}}}), "expected UTF-8");
  CHECK(read_file(path) == "old");
  CHECK(count_files(directory) == 1);
}

TEST_CASE("saving follows a symbolic link and keeps permissions") {
  const TempDir directory;
  const auto path = write_file(directory / "model", "old");
  const fs::perms permissions = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, permissions);
  fs::create_symlink("model", directory / "latest");
  save_checkpoint(directory / "latest", sample_checkpoint());
  CHECK(fs::is_symlink(directory / "latest"));
  CHECK(fs::status(path).permissions() == permissions);
  CHECK(load_checkpoint(path).tensors == sample_checkpoint().tensors);
}

TEST_CASE("a path can be checked for writing without leaving a trace") {
  const TempDir directory;
  check_writable(directory / "model");
  CHECK(count_files(directory) == 0);
  CHECK_FAILS(check_writable(directory / "absent/model"), "cannot write: No such file");
  CHECK_FAILS(check_writable(directory.path()), "found a directory");
  CHECK_FAILS(check_writable(""), "found an empty path");
}

}  // namespace copse

#include <limits>

#include <copse/checkpoint.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

const std::string eval = "eval --data dev.txt --checkpoint ";

TEST_CASE_FIXTURE(Project, "a checkpoint has the documented names, shapes and metadata") {
  write("train.txt", "(b (a Good) (c good))");
  CHECK(json("train --train train.txt --epochs 0 --out model")["epochs"].empty());
  const auto [tensors, metadata] = load_checkpoint(path("model"));
  std::map<std::string, Shape> shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  CHECK(shapes == std::map<std::string, Shape>{{"embedding.weight", {3, 300}},
                                               {"leaf.weight", {450, 300}},
                                               {"leaf.bias", {450}},
                                               {"inner.weight", {750, 300}},
                                               {"inner.bias", {750}},
                                               {"classifier.weight", {3, 150}},
                                               {"classifier.bias", {3}}});
  CHECK(metadata.at("format_version") == "1");
  CHECK(metadata.at("model") == "binary");
  CHECK(metadata.at("vocabulary") == R"(["<unk>","Good","good"])");
  CHECK(metadata.at("labels") == R"(["a","b","c"])");
  for (const auto& entry : load_checkpoint(path("model.last")).tensors) {
    const std::string& name = entry.first;
    if (!name.starts_with("optimizer.")) CHECK_MESSAGE(tensors.contains(name), name);
  }
}

TEST_CASE_FIXTURE(Project, "a model moves between precisions, and may be saved in two bytes") {
  train("--precision bfloat16 --out-dtype bfloat16");
  const Checkpoint latest = load_checkpoint(path("model.last"));
  for (const auto& [name, weight] : load_checkpoint(path("model")).tensors) {
    CHECK(weight == latest.tensors.at(name).to(DType::bfloat16).to(DType::float32));
    CHECK(weight != latest.tensors.at(name));
  }
  CHECK(contains(read("model"), R"("dtype":"BF16")"));
  const auto logit = [&](const std::string& options) -> double {
    return json_lines(
        run("predict --data dev.txt --checkpoint model " + options).out)[0]["logits"][0];
  };
  const double exact = logit(""), rough = logit("--precision bfloat16");
  CHECK(exact != rough);
  CHECK(std::abs(exact - rough) < 0.02);
  const Json profile = json("profile --data dev.txt --precision bfloat16" + tiny);
  CHECK(profile["product_kernel"].get<std::string>().starts_with("bfloat16 on "));
}

TEST_CASE_FIXTURE(Project, "weights that float16 cannot hold are refused, and the run is kept") {
  write("vectors", "w1 1e6 0 0 0 0 0\n");
  fails(
      "train --train train.txt --epochs 0 --vectors vectors --out model --out-dtype float16" + tiny,
      "--out-dtype: 'embedding.weight' is too large for float16");
  run("train --train train.txt --epochs 0 --resume model.last --out model --out-dtype bfloat16");
  CHECK(json(eval + "model")["trees"] == kDevTrees);
}

TEST_CASE_FIXTURE(Project, "a file that is no checkpoint is refused by name") {
  train();
  write("cut", read("model").substr(0, read("model").size() - 5));
  fails(eval + "cut", "cut: ");
  fails(eval + "dev.txt", "dev.txt: ");
  fails(eval + "missing", "missing: ");
  save_checkpoint(path("foreign"), {.tensors = {{"weight", Tensor({2, 2})}}});
  fails(eval + "foreign", "foreign: found no 'format_version'");
}

TEST_CASE_FIXTURE(Project, "bad metadata is refused by key") {
  train();
  const auto refused = [&](const std::string& key, const char* value, const std::string& why) {
    Checkpoint checkpoint = load_checkpoint(path("model.last"));
    checkpoint.metadata[key] = value;
    save_checkpoint(path("edited"), checkpoint);
    const Outcome outcome = fails("train --train train.txt --resume edited", "edited: " + key);
    CHECK_MESSAGE(contains(outcome.err, why), outcome.err);
  };
  refused("format_version", "2", "needs a newer copse-tree-lstm");
  refused("format_version", "one", "found 'one'");
  refused("model", "gru", "binary|child-sum");
  refused("labels", "[]", "empty");
  refused("vocabulary", "{}", "expected an array");
  refused("batch", "0", "at least 1");
}

TEST_CASE_FIXTURE(Project, "missing, extra and misshapen tensors are listed together") {
  train();
  Checkpoint checkpoint = load_checkpoint(path("model"));
  checkpoint.tensors.erase("embedding.weight");
  checkpoint.tensors["embed.weight"] = Tensor({11, 6});
  checkpoint.tensors["classifier.weight"] = Tensor({8, 3});
  save_checkpoint(path("edited"), checkpoint);
  fails(eval + "edited",
        "'classifier.weight' has shape [8, 3], expected [3, 8]; "
        "'embedding.weight' [11, 6] is missing; 'embed.weight' is extra\n");
}

TEST_CASE_FIXTURE(Project, "weights that are not finite are refused") {
  train();
  Checkpoint checkpoint = load_checkpoint(path("model"));
  checkpoint.tensors.at("leaf.bias").values()[1] = std::numeric_limits<float>::quiet_NaN();
  save_checkpoint(path("edited"), checkpoint);
  fails(eval + "edited", "edited: leaf.bias: found a NaN");
}

}  // namespace
}  // namespace copse

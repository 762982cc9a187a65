#pragma once

#include <fstream>
#include <string>

#include <nlohmann/json.hpp>

#include <copse/tensor.h>

namespace copse {

using Json = nlohmann::json;

/// A file that `fixtures/generate.py` wrote with PyTorch.
inline Json read_fixture(const std::string& name) {
  return Json::parse(std::ifstream(std::string(FIXTURES) + "/" + name + ".json"));
}

inline Tensor to_tensor(const Shape& shape, const Json& values) {
  return {shape, values.get<std::vector<float>>()};
}

inline Tensor to_tensor(const Json& tensor) {
  return to_tensor(Shape(tensor.at("shape").get<std::vector<Index>>()), tensor.at("values"));
}

}  // namespace copse

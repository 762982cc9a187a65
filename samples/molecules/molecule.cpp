#include "samples/molecules/molecule.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <span>
#include <system_error>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <copse/error.h>

namespace molecules {
namespace {

using Json = nlohmann::json;

/// Appends a flag for each value from `least` to `most`, and one more for any other.
void add_one_hot(double value, int least, int most, std::vector<float>& features) {
  for (int each = least; each <= most; ++each) features.push_back(value == each ? 1 : 0);
  features.push_back(value < least || value > most ? 1 : 0);
}

/// The rows of numbers under a key, each of which must have `width`.
std::vector<std::vector<double>> rows_of(const Json& line, const char* key, std::size_t width) {
  const auto is_row = [&](const Json& row) {
    return row.is_array() && row.size() == width && std::ranges::all_of(row, &Json::is_number);
  };
  const Json rows = line.value(key, Json());
  if (!rows.is_array() || !std::ranges::all_of(rows, is_row)) {
    throw copse::Error(fmt::format("'{}' must be a list of lists of {} numbers", key, width));
  }
  return rows;
}

void add_atom(std::span<const double> atom, std::vector<float>& features) {
  constexpr int kKrypton = 36, kIodine = 53;  // Iodine is the one heavy element with a flag.
  const double element = atom[0] == kIodine ? kKrypton + 1 : atom[0] > kKrypton ? 0 : atom[0];
  add_one_hot(element, 1, kKrypton + 1, features);
  add_one_hot(atom[1], 0, 5, features);   // Degree.
  add_one_hot(atom[2], -2, 2, features);  // Charge.
  add_one_hot(atom[3], 0, 3, features);   // Chirality.
  add_one_hot(atom[4], 0, 4, features);   // Hydrogens.
  add_one_hot(atom[5], 1, 7, features);   // Hybridisation.
  features.push_back(atom[6] != 0 ? 1 : 0);
  features.push_back(static_cast<float>(atom[7] / 100));
}

void add_edge(double source, double target, std::span<const double> bond, Molecule& molecule) {
  if (source < 0 || source >= static_cast<double>(molecule.atom_count()) ||
      source != std::floor(source)) {
    throw copse::Error(fmt::format("a bond names atom {}, but there are {} atoms, counted from 0",
                                   source, molecule.atom_count()));
  }
  molecule.sources.push_back(static_cast<Index>(source));
  molecule.targets.push_back(std::llround(target));
  add_one_hot(bond[2], 1, 4, molecule.edges);  // Order.
  molecule.edges.push_back(bond[3] != 0 ? 1 : 0);
  molecule.edges.push_back(bond[4] != 0 ? 1 : 0);
  add_one_hot(bond[5], 0, 5, molecule.edges);  // Stereochemistry.
}

Molecule parse(const Json& line, bool needs_property) {
  if (!line.is_object()) throw copse::Error("expected an object with 'atoms' and 'bonds'");
  Molecule molecule{.smiles = line.value("smiles", "")};
  for (const auto& atom : rows_of(line, "atoms", 8)) add_atom(atom, molecule.atoms);
  if (molecule.atoms.empty()) throw copse::Error("the molecule has no atoms");
  for (const auto& bond : rows_of(line, "bonds", 6)) {
    add_edge(bond[0], bond[1], bond, molecule);
    add_edge(bond[1], bond[0], bond, molecule);
  }
  const Json target = line.value("target", Json());
  if (target.is_number() && std::isfinite(target.get<float>())) {
    molecule.property = target.get<float>();
  } else if (needs_property) {
    throw copse::Error(target.is_null() ? "there is no 'target'; give from_smiles.py its --target"
                                        : "'target' must be a number that float32 can hold");
  }
  return molecule;
}

}  // namespace

std::vector<Molecule> read_molecules(const std::filesystem::path& path, bool needs_property) {
  std::ifstream file(path);
  std::vector<Molecule> molecules;
  Index number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      molecules.push_back(parse(Json::parse(line), needs_property));
    } catch (const Json::parse_error& error) {
      throw copse::Error(fmt::format("{}:{}: expected a line of JSON, as from_smiles.py writes: {}",
                                     path.string(), number, error.what()));
    } catch (const std::exception& error) {
      throw copse::Error(fmt::format("{}:{}: {}", path.string(), number, error.what()));
    }
  }
  if (!file.eof()) throw std::system_error(errno, std::generic_category(), path.string());
  return molecules;
}

}  // namespace molecules

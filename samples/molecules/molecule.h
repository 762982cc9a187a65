#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <copse/shape.h>

namespace molecules {

using copse::Index;

constexpr Index kAtomFeatures = 72, kBondFeatures = 14;

/// A molecule as a directed graph. Each bond is two edges, and edge `i ^ 1` is the reverse of `i`.
struct Molecule {
  Index atom_count() const { return std::ssize(atoms) / kAtomFeatures; }
  Index edge_count() const { return std::ssize(sources); }

  std::vector<float> atoms;  ///< A row of features for each atom.
  std::vector<float> edges;  ///< Likewise for each edge.
  std::vector<Index> sources, targets;
  float property = 0;  ///< What was measured, if anything.
  std::string smiles;
};

/// Reads JSON Lines as from_smiles.py writes them, and makes Chemprop's one-hot features. An error
/// names the line.
std::vector<Molecule> read_molecules(const std::filesystem::path& path, bool needs_property);

}  // namespace molecules

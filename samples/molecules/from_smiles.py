#!/usr/bin/env python3
"""Turns a CSV file of SMILES into the JSON Lines that copse-molecules reads. Needs RDKit."""

import argparse
import csv
import json
import math
import sys
from pathlib import Path
from typing import Any

from rdkit import Chem, RDLogger

ORDERS = {"SINGLE": 1, "DOUBLE": 2, "TRIPLE": 3, "AROMATIC": 4}


def describe_atom(atom: Any) -> list[int]:
    return [
        atom.GetAtomicNum(),
        atom.GetTotalDegree(),
        atom.GetFormalCharge(),
        int(atom.GetChiralTag()),
        atom.GetTotalNumHs(),
        int(atom.GetHybridization()),
        int(atom.GetIsAromatic()),
        round(atom.GetMass()),
    ]


def describe_bond(bond: Any) -> list[int]:
    return [
        bond.GetBeginAtomIdx(),
        bond.GetEndAtomIdx(),
        ORDERS.get(bond.GetBondType().name, 0),
        int(bond.GetIsConjugated()),
        int(bond.IsInRing()),
        int(bond.GetStereo()),
    ]


def describe(smiles: str, target: str | None) -> dict[str, Any]:
    molecule = Chem.MolFromSmiles(smiles)
    if molecule is None or molecule.GetNumAtoms() == 0:
        raise ValueError(f"RDKit cannot read the SMILES '{smiles}'")
    if target is not None and not math.isfinite(float(target)):
        raise ValueError(f"the target '{target}' is not finite")
    return {
        "smiles": smiles,
        **({} if target is None else {"target": float(target)}),
        "atoms": [describe_atom(atom) for atom in molecule.GetAtoms()],
        "bonds": [describe_bond(bond) for bond in molecule.GetBonds()],
    }


def convert(path: Path, smiles: str, target: str | None) -> list[dict[str, Any]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file, restval="", skipinitialspace=True)
        for column in filter(None, (smiles, target)):
            if column not in (rows.fieldnames or []):
                raise ValueError(f"there is no column '{column}' among {rows.fieldnames}")
        molecules = []
        for row in rows:
            if None in row:
                raise ValueError(f"line {rows.line_num}: it has more fields than the header")
            try:
                molecules.append(describe(row[smiles].strip(), row[target] if target else None))
            except ValueError as error:
                raise ValueError(f"line {rows.line_num}: {error}") from None
        return molecules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, help="with commas, and a header that names the columns")
    parser.add_argument("--smiles", default="smiles", metavar="COLUMN", help="default: smiles")
    parser.add_argument("--target", metavar="COLUMN", help="what was measured, for training")
    options = parser.parse_args()
    RDLogger.DisableLog("rdApp.*")
    try:
        molecules = convert(options.csv, options.smiles, options.target)
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{options.csv}: {error}")
    for molecule in molecules:
        print(json.dumps(molecule, separators=(",", ":")))


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Turns a CSV file of SMILES into the JSON Lines that copse-molecules reads. Needs RDKit."""

import argparse
import csv
import json
import math
import sys
from contextlib import suppress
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


def measurement(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise ValueError(f"the target '{text}' is not a finite number")


def describe(smiles: str, target: str | None) -> dict[str, Any]:
    # RDKit would take all that follows a space for the molecule's name.
    molecule = Chem.MolFromSmiles(smiles) if len(smiles.split()) == 1 else None
    if molecule is None or molecule.GetNumAtoms() == 0:
        raise ValueError(f"'{smiles}' is not a SMILES that RDKit can read")
    return {
        "smiles": smiles,
        **({} if target is None else {"target": measurement(target)}),
        "atoms": [describe_atom(atom) for atom in molecule.GetAtoms()],
        "bonds": [describe_bond(bond) for bond in molecule.GetBonds()],
    }


def find_column(header: list[str], name: str) -> int:
    """Case and surrounding spaces do not count."""
    found = [i for i, each in enumerate(header) if each.strip().lower() == name.strip().lower()]
    if len(found) != 1:
        hint = "; for fields not separated by commas, pass --delimiter" if len(header) == 1 else ""
        raise ValueError(f"expected one column '{name}' among {header}{hint}")
    return found[0]


def convert(path: Path, delimiter: str, smiles: str, target: str | None) -> list[dict[str, Any]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        rows = (row for row in reader if any(map(str.strip, row)))
        header = next(rows, [])
        smiles_at = find_column(header, smiles)
        target_at = find_column(header, target) if target else None
        molecules = []
        for row in rows:
            try:
                if len(row) > len(header):
                    raise ValueError("it has more fields than the header")
                row += [""] * (len(header) - len(row))
                measured = None if target_at is None else row[target_at]
                molecules.append(describe(row[smiles_at].strip(), measured))
            except ValueError as error:
                raise ValueError(f"line {reader.line_num}: {error}") from None
        if not molecules:
            raise ValueError("it has no molecules")
        return molecules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, help="with a header that names the columns")
    parser.add_argument("--delimiter", choices=[",", ";", "tab"], default=",", help="default: ,")
    parser.add_argument("--smiles", default="smiles", metavar="COLUMN", help="default: smiles")
    parser.add_argument("--target", metavar="COLUMN", help="what was measured, for training")
    options = parser.parse_args()
    RDLogger.DisableLog("rdApp.warning")
    try:
        delimiter = "\t" if options.delimiter == "tab" else options.delimiter
        molecules = convert(options.csv, delimiter, options.smiles, options.target)
    except UnicodeDecodeError as error:
        sys.exit(f"{options.csv}: it must be saved as UTF-8 ({error})")
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{options.csv}: {error}")
    for molecule in molecules:
        print(json.dumps(molecule, separators=(",", ":")))


if __name__ == "__main__":
    main()

"""Runs clang-tidy on each given source, several at a time. `.ci/lint` calls this.

Over a third of clang-tidy's time goes on parsing the same headers again. So sources with the same
flags and many headers in common form a group, and share a precompiled header. Two rules keep the
findings what they would be without it:

- It holds only headers that every source of the group includes, so a missing #include still fails.
- One source of each group goes without it, because the checks that watch the preprocessor, and the
  compiler's own warnings, see nothing of a precompiled header.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Building a precompiled header, and the source that goes without it, cost what three sources save.
UNPAID_SOURCES = 3


@dataclass
class Source:
    """A file to check, and how the compile database says to compile it."""

    path: Path
    directory: Path
    flags: tuple[str, ...]
    # The project's headers that it includes, directly or not, in the order of inclusion.
    headers: list[Path] = field(default_factory=list)
    precompiled: Path | None = None


@dataclass
class Group:
    """Sources with the same flags, and the project's headers that all of them include."""

    sources: list[Source]
    headers: list[Path]

    def saving(self) -> int:
        """Estimates the time that a precompiled header saves, as a number of headers parsed."""
        return (len(self.sources) - UNPAID_SOURCES) * len(self.headers)


def read_database(build: Path, paths: list[Path]) -> list[Source]:
    """Looks up each path in the compile database. A file that two targets compile comes twice."""
    wanted = {path.resolve() for path in paths}
    sources = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        if path.resolve() in wanted:
            command = shlex.split(entry["command"])
            flags = tuple(command[1 : command.index("-o")])
            sources.append(Source(path, Path(entry["directory"]), flags))
    return sources


def find_headers(clang: Path, source: Source) -> None:
    """Fills in `source.headers`. If preprocessing fails, clang-tidy will say why."""
    scan = subprocess.run(
        [clang, *source.flags, "-w", "-MM", source.path],
        cwd=source.directory,
        capture_output=True,
        text=True,
    )
    if scan.returncode == 0:
        # The output is a rule for Make, which escapes spaces in names.
        names = re.findall(r"(?:\\ |[^\s\\])+", scan.stdout)
        paths = (Path(name.replace("\\ ", " ")) for name in names)
        source.headers = [
            path for path in paths if path.suffix == ".h" and path.resolve().is_relative_to(ROOT)
        ]


def best_group(sources: list[Source]) -> Group:
    """Of the groups made of all the sources that include some one header, the most useful."""
    users: dict[tuple[tuple[str, ...], Path], list[Source]] = defaultdict(list)
    for source in sources:
        for header in source.headers:
            users[source.flags, header].append(source)
    groups = [Group([], [])]
    for members in users.values():
        common = set(members[0].headers).intersection(*(member.headers for member in members))
        groups.append(Group(members, [h for h in members[0].headers if h in common]))
    return max(groups, key=Group.saving)


def form_groups(sources: list[Source]) -> list[Group]:
    """Takes out the best group for as long as there is one that saves time."""
    groups = []
    while (group := best_group(sources)).saving() > 0:
        groups.append(group)
        sources = [source for source in sources if source not in group.sources]
    return groups


def precompile(clang: Path, group: Group, header: Path) -> None:
    """Gives all but one source a precompiled header. If that fails, clang-tidy will say why."""
    first, *others = group.sources
    header.write_text("".join(f'#include "{path}"\n' for path in group.headers))
    output = header.with_suffix(".pch")
    # clang-tidy sets up the preprocessor as the static analyzer does, which defines a macro.
    options = ["-w", "-Xclang", "-setup-static-analyzer", "-fpch-instantiate-templates"]
    result = subprocess.run(
        [clang, *first.flags, *options, "-x", "c++-header", header, "-o", output],
        cwd=first.directory,
        capture_output=True,
    )
    if result.returncode == 0:
        for source in others:
            source.precompiled = output


def check(tidy: Path, source: Source) -> bool:
    """Prints a report only once it is whole, so that parallel ones do not interleave."""
    precompiled = ["-include-pch", str(source.precompiled)] if source.precompiled else []
    result = subprocess.run(
        [tidy, "--quiet", source.path, "--", *source.flags, *precompiled],
        cwd=source.directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if result.returncode != 0:
        report = result.stdout or f"{source.path}: clang-tidy ended with {result.returncode}\n"
        print(report, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs clang-tidy on each source.")
    parser.add_argument("--program", type=Path, required=True, help="the path of clang-tidy")
    parser.add_argument("--build", type=Path, required=True, help="holds the compile database")
    parser.add_argument("--jobs", type=int, required=True, help="how many to run at a time")
    parser.add_argument("sources", type=Path, nargs="*")
    arguments = parser.parse_args()

    tidy = arguments.program.resolve()
    # Only the compiler of clang-tidy's own version writes headers that it can read.
    clang = tidy.with_name("clang++")
    sources = read_database(arguments.build, arguments.sources)
    # Long files go first, so that no core is left to finish one alone.
    sources.sort(key=lambda source: source.path.stat().st_size, reverse=True)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        if clang.exists():
            list(pool.map(lambda source: find_headers(clang, source), sources))
            groups = form_groups(sources)
            headers = [Path(scratch) / f"{index}.h" for index in range(len(groups))]
            list(pool.map(lambda group, header: precompile(clang, group, header), groups, headers))
        passed = list(pool.map(lambda source: check(tidy, source), sources))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

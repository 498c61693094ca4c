"""Finds names that two files define in one namespace: check_names.py [ROOT].

The linker silently merges two classes or inline functions of one name, so that one gets the other's
code. This relies on clang-format, which starts whatever lies in a namespace in the first column.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

TYPE = re.compile(r"(?:class|struct|union|enum class|enum) (\w+)(?: final)?(?: :[^{;]*)? \{")
INLINE = re.compile(
    r"(?:inline|constexpr|GPUIMG_HOST_DEVICE|__device__) [^(={]*?(\w+)(\([^{;]*?\)| =|\{)"
)
OPENING = re.compile(r"namespace ([\w:]*) ?\{(?!.*\})")


def definitions(text: str) -> Iterator[str]:
    """Qualified names, outside unnamed namespaces. A function's includes its parameters' types."""
    scopes: list[str] = []
    for line in re.finditer(r"^\S", text, re.MULTILINE):
        start = line.start()
        if opening := OPENING.match(text, start):
            scopes.append(opening[1])
        elif text.startswith("}  // namespace", start):
            scopes.pop()
        elif "" in scopes:
            continue
        elif found := TYPE.match(text, start):
            yield "::".join([*scopes, found[1]])
        elif found := INLINE.match(text, start):
            if found[2].startswith("("):
                types = re.sub(r"\s*\w+(?=[,)])", "", " ".join(found[2].split()))
                yield "::".join([*scopes, found[1] + types])
            elif found[0].startswith("inline"):  # Other constants are local to their unit.
                yield "::".join([*scopes, found[1]])


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent
    files: dict[str, set[str]] = defaultdict(set)
    for top in ("app", "cli", "core", "cuda", "tests"):
        for path in (root / top).rglob("*"):
            if path.suffix in {".cpp", ".hpp", ".cu", ".cuh"}:
                for name in definitions(path.read_text()):
                    files[name].add(str(path.relative_to(root)))
    twins = [
        f"{name} is defined in {' and '.join(sorted(places))}; rename one"
        for name, places in sorted(files.items())
        if len(places) > 1
    ]
    print("\n".join(twins) or f"Each of {len(files)} names has one definition")
    return 1 if twins else 0


if __name__ == "__main__":
    sys.exit(main())

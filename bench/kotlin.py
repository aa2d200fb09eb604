"""Count the Kotlin symbols that `locarena graph` misreads, against Kotlin's own parser.

It needs Java 17, and `kotlin-compiler.jar` of Kotlin 2.3.

    kotlin.py LOCARENA KOTLIN_COMPILER_JAR FOLDER...
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path

Symbol = tuple[str, ...]


def symbols(listing: str) -> Counter[Symbol]:
    """Path, name, first line and last line. Backticks are no part of a name."""
    rows = (line.replace("`", "").split("\t") for line in listing.splitlines())
    return Counter(tuple(row) for row in rows if row[0].endswith(".kt"))


def without_first_lines(found: Counter[Symbol]) -> Counter[Symbol]:
    return Counter((path, name, last) for path, name, _, last in found.elements())


def main(locarena: str, compiler: str, *folders: str) -> None:
    outline = Path(__file__).with_name("KotlinOutline.java")
    for folder in folders:
        java = ["java", "-Dfile.encoding=UTF-8", "-cp", compiler, str(outline), folder]
        due = symbols(subprocess.check_output(java, text=True))
        found = symbols(subprocess.check_output([locarena, "graph", folder, "--symbols"], text=True))
        misread = due - found
        lost = without_first_lines(due) - without_first_lines(found)
        print(
            f"{folder}: {misread.total()} of {due.total()} symbols are misread, "
            f"in {len({symbol[0] for symbol in misread})} files; {lost.total()} by more than their first line. "
            f"{(found - due).total()} that the graph has are not the parser's"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

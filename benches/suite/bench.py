"""Measures Couplet beside MPI, YAC and CDO. `make bench` builds the programs and runs this.

The plain exchange is not here, since `couplet bench` measures it.

Couplet's side of a case leaves an experiment file in target/bench/release/runs, whose first line
shows how to run it alone, for instance under a profiler.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time

import report
from case import Case
from measures import suite
from programs import BENCH, Failure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("--check", action="store_true", help="tiny sizes, in the debug build")
    args = parser.parse_args()

    chosen = [
        (table, Case(f"{table.name}/{name}", args.check), measure)
        for table, measures in suite(args.check)
        for name, measure in measures.items()
        if re.search(args.only, f"{table.name}/{name}")
    ]
    if not chosen:
        parser.error(f"no case matches {args.only!r}; --list prints their names")
    if args.list:
        print(*(case.name for _, case, _ in chosen), sep="\n")
        return 0

    host, failures = report.describe_host(chosen[0][1].profile), []
    for table, case, measure in chosen:
        print(f"{case.name:<24}", end="", flush=True, file=sys.stderr)
        start = time.monotonic()
        try:
            table.rows += measure(case)
        except (Failure, OSError, subprocess.TimeoutExpired) as error:
            print(f"FAILED: {error}", file=sys.stderr)
            failures.append(case.name)
        else:
            print(f"{time.monotonic() - start:6.1f} s", file=sys.stderr)

    tables = list({table.name: table for table, _, _ in chosen if table.rows}.values())
    # Only a whole run replaces the report of a whole run.
    folder = BENCH / ("check" if args.check else "partial" if args.only else "report")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    report.write(folder, host, tables, failures)
    if args.check:
        print("The figures of a check mean nothing.")
    else:
        print("", *map(report.markdown, tables), sep="\n")
    print(f"Tables, JSON and plots are in {folder}")
    if failures:
        print(f"Failed: {', '.join(failures)}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

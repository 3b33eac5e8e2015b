"""Where the compiler has put a program's loops."""

import tileflow


def host_loops(program: tileflow.Program) -> int:
    """Count the loops that no map encloses, after the dataflow passes."""
    count, kernel_depth = 0, None
    for line in program.ir("df", locations=False).splitlines():
        depth = len(line) - len(line.lstrip())
        if kernel_depth is not None and depth > kernel_depth:
            continue
        kernel_depth = depth if "df.map" in line else None
        count += "scf.for" in line or "scf.while" in line
    return count

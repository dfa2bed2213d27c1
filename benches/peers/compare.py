"""Sets Emu's figures beside the peers': python3 compare.py FILE...

The files hold the JSON lines of one run on one card; Emu's lines have "peer": "emu". A ratio above 1
means that Emu is faster.
"""

import collections
import fileinput
import json
import statistics

SAME_LOOP = ("cuda_loops", "taichi_loops")
# Privatised bins win by hundreds of times, which would carry a mean on its own.
OUTLIERS = ("histogram", "one_bin")
# These each time one form of sharing, against one peer.
OUTLIERS += ("many_bins", "sum", "argmax", "scan", "compact")
# These are not the plain loops of `workloads.py`.
OUTLIERS += ("tiled_product", "radix_sort", "job_queue", "half_product", "odd_half_product")


def ratios(times, peers):
    return {
        workload: min(ms[peer] for peer in peers if peer in ms) / ms["emu"]
        for workload, ms in times.items()
        if "emu" in ms and any(peer in ms for peer in peers)
    }


def is_averaged(workload):
    return workload not in OUTLIERS and "host_" not in workload


def mean(by_workload):
    kept = [r for name, r in by_workload.items() if is_averaged(name)]
    return f"{statistics.geometric_mean(kept):.2f} over {len(kept)}" if kept else "none"


def read_times():
    times = collections.defaultdict(dict)
    for line in fileinput.input():
        if line.startswith("{"):
            row = json.loads(line)
            times[row["workload"]][row["peer"]] = row["ms"]
    return times


def main():
    times = read_times()
    same_loop, library = ratios(times, SAME_LOOP), ratios(times, ("libraries",))
    print(f"{'workload':24}{'emu ms':>10}{'same loop':>11}{'library':>9}")
    for name, ms in times.items():
        emu, a, b = (
            f"{v:.3g}" if v else "-"
            for v in (ms.get("emu"), same_loop.get(name), library.get(name))
        )
        print(f"{name:24}{emu:>10}{a:>11}{b:>9}")
    second = {name: same_loop.pop(name) for name in list(same_loop) if "/" in name}
    print(f"geometric mean: same loop {mean(same_loop)}; library {mean(library)}")
    print(f"second set: same loop {mean(second)}")


if __name__ == "__main__":
    main()

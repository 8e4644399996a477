"""``python -m chaos``: one run, and its verdicts. The exit status is 0 only if all of them hold."""

import argparse
import shutil
import signal
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from chaos import audit, faults, files, judges, script
from chaos.disks import disk_at
from chaos.ledger import Ledger
from chaos.rig import Rig
from chaos.storm import Storm, Stuck

SECONDS_PER_FAULT = 0.8
"""About what a fault takes. Producers pace themselves by it, so that their events span the faults."""
LONGEST_PAUSE_SECONDS = 0.5
DROUGHT_SHARE = 0.2
BREACHES_SHOWN = 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m chaos", description="Break a library, and judge it.")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    parser.add_argument("--faults", type=_positive, default=1_008, metavar="N")
    parser.add_argument("--events", type=_positive, default=21_000, metavar="N", help="the least to write")
    parser.add_argument(
        "--recovery-seconds",
        type=_positive,
        default=judges.RECOVERY_SECONDS,
        metavar="N",
        help="the most allowed",
    )
    parser.add_argument("--no-mount", action="store_true", help="use a file-size limit, and never a tmpfs")
    arguments = parser.parse_args()
    if missing := [tool for tool in ("redis-server", "setpriv", "mount") if not shutil.which(tool)]:
        parser.error(f"it needs Linux, with {' and '.join(missing)} on PATH")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)

    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    try:
        held = _run(folder, arguments)
    except (Stuck, KeyboardInterrupt) as error:
        print(str(error) or "Interrupted.")
        held = False
    if held:
        shutil.rmtree(folder)
    else:
        print(f"The logs, the ledger and the libraries are in {folder}.")
    return 0 if held else 1


def _run(folder: Path, arguments: argparse.Namespace) -> bool:
    seed, count, events = arguments.seed, arguments.faults, arguments.events
    pause_seconds = len(script.PRODUCERS) * count * SECONDS_PER_FAULT / events
    with (
        disk_at(folder / "disk", may_mount=not arguments.no_mount) as disk,
        closing(Ledger(folder / "ledger.jsonl")) as ledger,
        closing(Rig(folder, disk, ledger, seed, min(pause_seconds, LONGEST_PAUSE_SECONDS))) as rig,
    ):
        storm = Storm(rig)
        storm.begin()
        waves = list(faults.waves(seed, count))
        for n, wave in enumerate(waves):
            if n == len(waves) // 2:  # So that the faults after it meet a backlog.
                storm.drought(int(events * DROUGHT_SHARE))
            storm.wave(wave)
            done = f"{storm.faults.total():,} faults, {ledger.events:,} events"
            print(f"{done}; indexing moved after {storm.recoveries[-1][1]:.1f} s", file=sys.stderr)
        storm.write(events)
        storm.settle()
        print("Rebuilding the index, to compare.", file=sys.stderr)
        breaches, searches = _judge(rig, storm, seed)

    breaches["recovery"] = judges.slow_recoveries(storm.recoveries, arguments.recovery_seconds)
    slowest = max(seconds for _, seconds in storm.recoveries)
    figures = {
        "events": f"{ledger.events:,} acknowledged, {ledger.child_steps:,} calls in forked children; "
        f"{ledger.refusals.total():,} calls refused and repeated",
        "requests": f"{ledger.requests:,} recounted and checked",
        "scopes": f"{ledger.requests_across_threads:,} requests drew on other threads",
        "index": f"keywords, vectors and {searches:,} searches compared with a rebuild",
        "erasure": f"{len(ledger.erased):,} erased words sought in every file and in Redis",
        "recovery": f"slowest {slowest:.1f} s, of {arguments.recovery_seconds} allowed",
        "redis": f"peak {storm.redis_peak_bytes:,} bytes in {storm.drought_events:,} events with no worker",
        "integrity": f"{len(script.LIBRARIES)} files checked",
        "processes": f"{len(storm.deaths)} ended by themselves",
    }
    print(f"Seed {seed}: {storm.faults.total():,} faults, with {disk.name} for the full disk.")
    print(", ".join(f"{kind} {times}" for kind, times in sorted(storm.faults.items())))
    for verdict, figure in figures.items():
        print(f"{'FAILED' if breaches[verdict] else 'ok':<7}{verdict:<10}{figure}")
        for breach in breaches[verdict][:BREACHES_SHOWN]:
            print(f"{'':<9}{breach}")
    return not any(breaches.values())


def _judge(rig: Rig, storm: Storm, seed: int) -> tuple[defaultdict[str, list[str]], int]:
    """The breaches by verdict, and how many searches were compared."""
    breaches = rig.ledger.breaches
    breaches["redis"] = judges.unbounded(storm.redis_peak_bytes)
    breaches["processes"] = storm.deaths
    breaches["erasure"] += judges.remains(rig.ledger.erased, rig.folder, rig.redis)
    audit.finish(rig.library(script.EMBEDDED))
    for name in script.LIBRARIES:
        path = rig.library(name)
        steps = {p: rig.ledger.steps[p.name] for p in script.PRODUCERS.values() if p.library == name}
        breaches["integrity"] += files.damage(path)
        breaches["events"] += judges.lost_or_doubled(path, seed, steps)
        breaches["index"] += _index_differences(storm, path)
    searches = list(audit.searches(rig.library(script.PIPELINE), rig.socket, seed))
    for namespace, thread, query, served, fresh in searches:
        breaches["index"] += judges.search_differences(query, served, fresh)
        breaches["scopes"] += judges.trespasses(" ".join(hit.text for hit in served), namespace, thread)
    return breaches, len(searches)


def _index_differences(storm: Storm, path: Path) -> list[str]:
    """The governor can store a killed producer's last call after the export. Then it compares again."""
    while True:
        events = len(files.events(path))
        storm.drain()
        differences = judges.index_differences(path, audit.rebuild(path))
        if len(files.events(path)) == events:
            return differences


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count; pass 1 or more")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())

import sys

from bench import cascade, latency, memory, releases, reviews, scan, start_up

# `releases` makes this process large, and on Linux a later child would start with that as its peak memory.
BENCHMARKS = {
    each.__name__.removeprefix("bench."): each for each in (latency, reviews, memory, cascade, scan, start_up, releases)
}


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}")
    missed = 0
    for name in names or BENCHMARKS:
        print(f"\n{name}: {BENCHMARKS[name].__doc__.splitlines()[0]}", flush=True)
        for figure in BENCHMARKS[name].measure():
            verdict = {True: "met   ", False: "MISSED", None: "      "}[figure.met]
            target = f" (target: {figure.target})" if figure.target else ""
            print(f"  {verdict} {figure.measure}: {figure.result}{target}", flush=True)
            missed += figure.met is False
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))

"""How a sweep over 10M generated ratings speeds up with threads, up to the number of cores."""

from benchmarks import harness
from mmmf.compute.threads import Pool
from mmmf.synthetic import generate

if __name__ == "__main__":
    ratings, cores = generate(70_000, 10_000, 10**7), Pool().threads
    seconds = {2**k: harness.sweep_seconds(ratings, 2**k, 9) for k in range(cores.bit_length())}
    rows = [(n, f"{each:.3f}", f"{seconds[1] / each:.1f}") for n, each in seconds.items()]
    harness.print_table(["Threads", "Seconds a sweep", "Speed-up"], rows)

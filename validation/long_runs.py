"""The long forms of two tests: a binary's energy, and balls that must stay in their arenas.

python -m validation.long_runs
"""

from tests.ball.test_leaks import ARENAS, check_for_leaks
from tests.particles import test_gravity


def main():
    test_gravity.test_energy_does_not_drift_over_many_orbits(1000)
    print("a binary keeps its energy within 0.03% over 1,000 orbits")
    for name, arena in ARENAS.items():
        runs = check_for_leaks(arena, 10_000, 5)
        outcomes = runs.outcome.value_counts().to_dict()
        print(f"{name}: no leak in {runs.bounces.sum():,} bounces; {outcomes}")


if __name__ == "__main__":
    main()

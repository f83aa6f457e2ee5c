"""Install sweep as its users do, outside the checkout: python -m validation.installs

wheel    from a wheel, then run and time every bundled config, and write a page
git      the same from a git URL of the last commit
lowest   with the least version of each dependency, and run the tests
newest   with the newest, and run the tests. The newest JAX takes a newer --python
release  store a folder of each model with --release, and use those with this code
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAST_RELEASE = "4d77a97b5d4987fd028f55c86b6db40f2ff00b91"
OLD_FOLDERS = {  # a sweep, and what extends it
    "top": (
        "tippe tilt=5 restitution=0.5 friction=0.5 duration=2",
        "body.mass=0.006 air_density=0 patch_radius=0.5mm rolling_friction=2e-5",
    ),
    "classic": (
        "tippe model=classic body=top tilt=5 restitution=0.5 friction=0.5 duration=1",
        "",  # nothing can, since a drawing's default mass has changed
    ),
    "ball": ("ring duration=2", "radius=0.04"),
}


def run(*command, cwd=None):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stdout[-6000:]}{done.stderr[-6000:]}")
    return done.stdout


def environment(python, folder, *packages):
    run(python, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "-q", *packages)
    return folder / "venv/bin"


def run_configs(asked, programs, folder):
    for name in asked.configs or sorted(it.stem for it in (ROOT / "configs").glob("*.yaml")):
        started = time.monotonic()
        said = run(programs / "sweep", "run", name, cwd=folder)
        print(f"  {time.monotonic() - started:4.0f} s  {said.splitlines()[0]}", flush=True)
    print(f"  {run(programs / 'sweep', 'report', f'results/{name}', cwd=folder).strip()}")


def tests(programs):
    versions = run(programs / "sweep", "--version").splitlines()[:2]
    print(f"  {', with '.join(map(str.strip, versions))}", flush=True)
    said = run(programs / "pytest", "-q", "-n", "auto", "--tb=short", "-W", "ignore", cwd=ROOT)
    print(f"  {said.splitlines()[-1]}")


def wheel(asked, folder):
    run(asked.python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT)
    run_configs(asked, environment(asked.python, folder, *folder.glob("*.whl")), folder)


def git(asked, folder):
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    run_configs(asked, environment(asked.python, folder, f"git+{ROOT.as_uri()}@{commit}"), folder)


def lowest(asked, folder):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = [re.sub(">=", "==", each) for each in needs if ">=" in each]
    tests(environment(asked.python, folder, "-e", f"{ROOT}[test]", *pins))


def newest(asked, folder):
    tests(environment(asked.python, folder, "-e", f"{ROOT}[test]"))


def release(asked, folder):
    old = environment(asked.python, folder, f"git+{ROOT.as_uri()}@{asked.release}") / "sweep"
    new = Path(sys.executable).with_name("sweep")
    for model, (sweep, more) in OLD_FOLDERS.items():
        stored = (*sweep.split(), "--out", model)
        run(old, "run", *stored, cwd=folder)
        run(old, "threshold", *stored, *["angle=90"] * (model == "ball"), cwd=folder)
        before = run(old, "show", model, "--format", "csv", cwd=folder).count("\n")
        for command in ("show", "plot", "plot --run 0", "plot --thresholds", "replay --at 0.5"):
            run(new, *command.split(), model, cwd=folder)
        if more:
            run(new, "run", *stored, *more.split(), cwd=folder)
        every = run(new, "show", model, "in_grid=true,false", "--format", "csv", cwd=folder)
        assert every.count("\n") >= before + bool(more)
        did = "show, plot, replay and extend" if more else "show, plot and replay"
        print(f"  {model}: {before - 1} runs {did}", flush=True)


def main():
    checks = {each.__name__: each for each in (wheel, git, lowest, newest, release)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--configs", nargs="+", help="for wheel and git; by default all")
    parser.add_argument("--release", default=LAST_RELEASE)
    asked = parser.parse_args()
    for name in asked.checks:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            checks[name](asked, Path(folder))


if __name__ == "__main__":
    main()

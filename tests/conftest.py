import gc
import os
from pathlib import Path

CACHE = Path(__file__).parents[1] / ".pytest_cache"

gc.set_threshold(100_000)  # as the command does: scanning the imported objects is slow

# Before JAX is imported. Tests and the commands that they start share compiled programs, and a GPU.
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(CACHE / "jax")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["JAX_NUMPY_DTYPE_PROMOTION"] = "strict"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each core has a worker, and more threads only spin
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XDG_STATE_HOME"] = str(CACHE / "state")  # where saved files are recorded

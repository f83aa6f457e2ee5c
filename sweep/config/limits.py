"""The most that a config may ask for. Each limit lies well above real use."""

FILE_BYTES = 2_000_000  # a config, a YAML body or a drawing
TABLE_BYTES = 500_000_000  # a table of cases, unpacked
NESTING = 20  # lists and mappings inside one another
ALIASED_VALUES = 100_000  # values that all the aliases (*name) of a YAML file expand to
AXIS_VALUES = 2**20  # also the number of cases, listed or sampled
RUNS = 20_000_000
# The engine counts steps in 32 bits, and a threshold search takes up to four times as many.
STEPS = 250_000_000
SAMPLES = 1_000_000  # duration × sample_rate

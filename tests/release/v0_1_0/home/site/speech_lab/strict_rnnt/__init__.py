"""A suite that is derived from a built-in one."""

from speechbench_suites.rnnt.planning import RnntSuite

suite = RnntSuite(__name__)

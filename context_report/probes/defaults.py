"""The default options of a measurement, which `--help` shows without importing the probes."""

DEFAULT_PRODUCER = "urn:context-report:local"
DEFAULT_SAMPLES = 50
DEFAULT_CHECK_SAMPLES = 20
DEFAULT_TIMEOUT_CAP = 10.0
SANDBOX_MODES = ("require", "auto", "off")

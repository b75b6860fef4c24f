"""Detects that a command tried to use the network, however quietly it failed."""

_COUNTERS = {"Ip:": "OutNoRoutes", "Tcp:": "AttemptFails", "Udp:": "NoPorts"}


def failed_attempts() -> int:
    """How many connections and look-ups have led nowhere in this network namespace."""
    try:
        with open("/proc/net/snmp") as file:
            lines = [line.split() for line in file]
    except OSError:
        return 0
    tables = zip(lines[::2], lines[1::2], strict=False)
    return sum(int(values[names.index(_COUNTERS[names[0]])]) for names, values in tables if names[0] in _COUNTERS)

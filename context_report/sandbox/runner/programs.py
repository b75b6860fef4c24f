"""Finding a program, and failing to start one, the way a shell does."""

import os


def find(name: str, path: str, *, executable: bool = True) -> str | None:
    places = [name] if "/" in name else [os.path.join(folder, name) for folder in path.split(os.pathsep)]
    for place in places:
        if os.path.isfile(place) and (not executable or os.access(place, os.X_OK)):
            return place
    return None


def locate(name: str, path: str) -> str:
    """What to spawn. A file that lacks its execute bit is returned too, so that the error says so."""
    found = name if "/" in name else find(name, path) or find(name, path, executable=False)
    if found is None:
        raise FileNotFoundError(name)
    return found


def spawn_failure(name: str, error: Exception) -> tuple[int, str]:
    """The exit code and the message."""
    name = name[:1000].encode(errors="replace").decode().replace("\0", "\\0")
    if isinstance(error, FileNotFoundError):
        return 127, f"{name}: not found\n"
    return 126, f"{name}: {getattr(error, 'strerror', None) or error}\n"

"""Runs an artifact's hooks in the sandbox and checks how they behave, for the rows that need to know.

A hook is run from the project's root, a folder in it, its parent and a folder outside, unless the client pins its
working directory. One that matches several tools is tried on up to four. A Stop hook that blocks is asked again until
it lets go, and a hook that hides its errors is run once more with them shown. One that had to be stopped is never run
again, so its other rows may be NotAvailable. A lone script with no registration is tried as a shell guard, and on
other events if it fails as one.

To reach an answer behind a condition, a hook is also run on an input that holds its own literals, and with the files
that it looks for. A variable with a default, a documented setting, a token, a debug switch and a fallback for another
client are healthy.
"""

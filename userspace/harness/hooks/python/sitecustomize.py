"""Read by every Python at its start, since PYTHONPATH leads to it. It acts only in `meson test`.

Python 2 reads it too, so whatever needs Python 3 is in profkeep_meson.py.
"""
import os
import sys

arguments = getattr(sys, "argv", [])
if "test" in arguments[1:] and ("meson" in arguments[0] or arguments[0] == "-m"):
    import profkeep_meson
    profkeep_meson.watch_imports()

# Step aside, and load the sitecustomize module that this one has hidden, if there is one.
here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if entry != here]
this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = this_module

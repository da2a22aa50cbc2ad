"""`import workaudit`, for workaudit-slim: the full package if it is installed too, and otherwise the slim copy.

The two share no module, so removing or upgrading one cannot damage the other's code. Type checkers find the slim copy
through workaudit_slim.pth, which an install with --target does not read.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

for _folder in (*sys.path, str(Path(__file__).with_name("workaudit_slim"))):
    _spec = PathFinder.find_spec("workaudit", [_folder])
    if _spec and _spec.loader and _spec.submodule_search_locations:
        sys.modules["workaudit"] = module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["workaudit"])
        break

if __name__ == "__main__":
    from workaudit.cli import main

    main()

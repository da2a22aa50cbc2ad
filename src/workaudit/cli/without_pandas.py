"""Where pandas is installed, pyarrow and DuckDB spend most of a second importing it, to check types."""

import sys


class _Absent:
    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "numpy"):
            raise ModuleNotFoundError(f"workaudit has hidden {name}", name=name)


def hide() -> None:
    sys.meta_path.insert(0, _Absent())


def reveal() -> None:
    """For libraries that need it, or that ask whether it is there."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Absent)]

"""A sweep's folder. Finished cells live in SQLite, which makes each write atomic and locks out a second sweep."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lowsnr.asymptotics.sweeps.cells import Cell, Outcome
from lowsnr.asymptotics.sweeps.outputs import FILES
from lowsnr.harness.results import UsageError

FORMAT = 1
APPLICATION = int.from_bytes(b"lsnr")
CELLS = "cells.sqlite"
_CREATE = f"""
    BEGIN;
    CREATE TABLE cells (key TEXT, version INTEGER, outcome TEXT, PRIMARY KEY (key, version));
    PRAGMA application_id = {APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, cell: Cell) -> dict[int, Outcome]:
        """The cell's outcomes, by the version of its experiment."""
        rows = self._database.execute("SELECT version, outcome FROM cells WHERE key = ?", (cell.key,))
        return {version: json.loads(outcome) for version, outcome in rows}

    def put(self, cell: Cell, outcome: Outcome) -> None:
        self._database.execute("REPLACE INTO cells VALUES (?, ?, ?)", (cell.key, cell.version, json.dumps(outcome)))


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """Holds the folder until the block ends or the process dies."""
    path = folder / CELLS
    if not path.exists() and (taken := [name for name in FILES if (folder / name).exists()]):
        raise UsageError(
            f"{folder / taken[0]} would be overwritten, and no sweep is stored there; choose another --out"
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as database:
            _claim(database, path)
            yield Store(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise UsageError(f"another sweep is using {folder}; wait for it, or choose another --out") from None
        if isinstance(error, sqlite3.OperationalError):
            raise UsageError(
                f"cannot write {path}: {error}. Finished cells are safe. "
                "Make sure that the disk has room and can be written, then run the same command"
            ) from None
        raise UsageError(f"{path} is damaged, or is not a sweep's ({error}); choose another --out") from None


def _claim(database: sqlite3.Connection, path: Path) -> None:
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
        database.executescript(_CREATE)
    application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if application != APPLICATION:
        raise UsageError(f"{path} is another program's database; choose another --out")
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}, and this lowsnr reads up to {FORMAT}; upgrade lowsnr")
    # A commit is then one append with no wait for the disk. Under an exclusive lock the log needs no shared memory.
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")

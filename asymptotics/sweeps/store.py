"""A sweep's folder. Finished cells live in SQLite, which makes each write atomic and locks out a second sweep."""

import itertools
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path
from typing import Any

from lowsnr.asymptotics.sweeps.cells import Cell, Outcome, well_formed
from lowsnr.asymptotics.sweeps.outputs import FILES
from lowsnr.harness.results import UsageError

FORMAT = 1
APPLICATION = int.from_bytes(b"lsnr")
CELLS = "cells.sqlite"
LOCK_WAIT = 1  # Seconds, for a sweep that is just ending.
LEAST_ROW_BYTES = 100  # A key alone is longer.
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")
_CREATE = f"""
    BEGIN;
    CREATE TABLE cells (key TEXT, version INTEGER, outcome TEXT, PRIMARY KEY (key, version));
    PRAGMA application_id = {APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Missing(Enum):
    """Why a cell has no outcome to reuse."""

    NEW = "new"
    FAILED = "failed"
    OUTDATED = "outdated"
    DAMAGED = "damaged"
    CHANGED = "changed"


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, cell: Cell) -> Outcome | Missing:
        key = cell.key
        by_version = dict(self._database.execute("SELECT version, outcome FROM cells WHERE key = ?", (key,)))
        if cell.version not in by_version:
            return Missing.OUTDATED if by_version else Missing.NEW
        try:
            outcome = json.loads(by_version[cell.version])
        except (TypeError, ValueError, RecursionError):
            return Missing.DAMAGED
        if not isinstance(outcome, dict):
            return Missing.DAMAGED
        # The checksum is optional in this format. Without one, only the form can be checked.
        if "checksum" in outcome and outcome.pop("checksum") != _checksum(key, outcome):
            return Missing.DAMAGED
        if not well_formed(cell, outcome):
            return Missing.DAMAGED
        return Missing.FAILED if "failure" in outcome else outcome

    def put(self, cell: Cell, outcome: Outcome) -> None:
        key = cell.key
        text = json.dumps(outcome | {"checksum": _checksum(key, outcome)})
        self._database.execute("REPLACE INTO cells VALUES (?, ?, ?)", (key, cell.version, text))


def _checksum(key: str, outcome: Outcome) -> int:
    return zlib.crc32((key + json.dumps(outcome)).encode())


@contextmanager
def opened(folder: Path, note: Callable[[str], None]) -> Iterator[Store]:
    """Holds the folder until the block ends or the process dies."""
    path = folder / CELLS
    if not path.exists() and (taken := [name for name in FILES if (folder / name).exists()]):
        raise UsageError(
            f"{folder / taken[0]} would be overwritten, and no sweep is stored there; choose another --out"
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_WAIT, isolation_level=None)) as database:
            database.text_factory = bytes  # Damaged text need not be UTF-8.
            _claim(database, path)
            if not _intact(database):
                note(_rebuild(database, path))
            # A commit is then one append with no wait for the disk.
            # Under an exclusive lock the log needs no shared memory.
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            yield Store(database)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote a damaged name.
        raise UsageError(_explained(error, path)) from None


def _explained(error: Exception, path: Path) -> str:
    if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
        return f"another sweep is using {path.parent}; wait for it, or choose another --out"
    if _is_the_disk(error):
        return (
            f"cannot write {path}: {error}. Finished cells are safe. "
            "Make sure that the disk has room and can be written, then run the same command"
        )
    return f"{path} is damaged, or is not a sweep's ({error}); choose another --out"


def _is_the_disk(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(_DISK_ERRORS)


def _claim(database: sqlite3.Connection, path: Path) -> None:
    database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
        database.executescript(_CREATE)
    application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if application != APPLICATION:
        raise UsageError(f"{path} is another program's database; choose another --out")
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}, and this lowsnr reads up to {FORMAT}; upgrade lowsnr")


def _intact(database: sqlite3.Connection) -> bool:
    """Whether the file's own structure is whole, and every row's key agrees with the index."""
    try:
        return database.execute("PRAGMA integrity_check(1)").fetchall() == [(b"ok",)]
    except sqlite3.DatabaseError as error:
        if _is_the_disk(error):
            raise
        return False


def _rebuild(database: sqlite3.Connection, path: Path) -> str:
    """Replaces the database by its readable rows, without letting go of the lock. Returns what to tell the user."""
    copies = (path.with_name(f"damaged-{number}.sqlite") for number in itertools.count(1))
    copy = next(each for each in copies if not each.exists())
    with closing(sqlite3.connect(copy)) as kept:
        database.backup(kept)

    outcomes: dict[tuple[Any, Any], Any] = {}
    for key, version, outcome in _readable_rows(database, path.stat().st_size // LEAST_ROW_BYTES):
        # If two rows claim one key, either may be the damaged one, so the cell is left with no outcome.
        outcomes[key, version] = None if (key, version) in outcomes else outcome
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(_CREATE)
        rows = [(key, version, outcome) for (key, version), outcome in outcomes.items()]
        fresh.executemany("REPLACE INTO cells VALUES (CAST(? AS TEXT), ?, CAST(? AS TEXT))", rows)
        fresh.commit()
        fresh.backup(database)
    return f"{path} was damaged. It is rebuilt from the {len(rows):,} rows that could be read, and was saved as {copy}"


def _readable_rows(database: sqlite3.Connection, most: int) -> list[tuple[Any, ...]]:
    """Looks up one row at a time, since a scan would end at the first damage. The file holds at most `most` rows."""
    query = "SELECT rowid, key, version, outcome FROM cells WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    rows: dict[int, tuple[Any, ...]] = {}
    last_found = 0
    for place in itertools.count(1):
        if place > last_found + most:
            break
        try:
            row = database.execute(query, (place,)).fetchone()
        except sqlite3.DatabaseError:
            continue
        if row and row[0] not in rows:
            rows[row[0]], last_found = row[1:], place
    return list(rows.values())

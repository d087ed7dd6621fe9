"""Reads a list of jobs from CSV, as a scheduler exports it or a spreadsheet saves it again."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from .outcome_ways import NEVER_SAVES, SECOND

T = TypeVar("T")

# The headings of each column, in order of preference. Case, spaces and punctuation do not count.
NEEDED = {
    "submitted": ("submitted", "submit_time", "submit", "submitted_time", "timestamp"),
    "duration": ("duration", "duration_seconds", "elapsed_raw", "elapsed", "run_time"),
    "gpus": ("gpus", "num_gpus", "gpu_num", "num_gpu"),
    "tenant": ("tenant", "cluster_queue", "queue", "vc", "account", "team", "cluster"),
}
OPTIONAL = {"recipe": ("recipe",), "save_seconds": ("save_seconds",)}
DELIMITERS = ",;\t|"
LINES_BEFORE_HEADINGS = 50
SPREADSHEET_DAYS = (36_500, 55_000)  # from 2000 to 2050


class TraceError(Exception):
    """Its text names the cause and the remedy."""


class Row(NamedTuple):
    submitted: int  # since 1970
    duration: int
    gpus: int
    tenant: str
    recipe: str | None = None
    save_time: int | None = None


def read(data: bytes, time_format: str | None = None) -> list[Row]:
    """`time_format` is strptime's, for times that are neither ISO 8601 nor seconds."""
    text = unicodedata.normalize("NFC", data.decode(json.detect_encoding(data), "backslashreplace"))
    delimiter, headings, columns, first = _find_headings(text)
    rows, lines = [], []
    for line, cells in _records(text, delimiter):
        if line <= first or not any(cells) or cells == headings or cells[0].startswith("#"):
            continue
        if any(cells[len(headings) :]):
            raise TraceError(
                f"line {line} has more cells than there are headings; "
                f"put quotes around a cell that contains {delimiter!r}"
            )
        named = {name: cells[n] if n < len(cells) else "" for name, n in columns.items()}
        rows.append(_row(line, named, time_format))
        lines.append(line)
    if not rows:
        raise TraceError("it has headings, but no jobs")
    _check_spelling("tenant", lines, [row.tenant for row in rows])
    _check_spelling("recipe", lines, [row.recipe or "" for row in rows])
    if all(SPREADSHEET_DAYS[0] <= row.submitted / SECOND < SPREADSHEET_DAYS[1] for row in rows):
        raise TraceError(
            "its times look like a spreadsheet's count of days; format that column as a date and "
            "time, or if they are seconds, count them from 0"
        )
    return rows


def _check_spelling(column: str, lines: list[int], names: list[str]) -> None:
    """A slip would make a tenant that owns nothing, or a recipe that nobody knows to save."""
    seen: dict[str, tuple[int, str]] = {}
    for line, name in zip(lines, names, strict=True):
        plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        first_line, first = seen.setdefault(plain, (line, name))
        if name != first:
            raise TraceError(
                f"line {line}: {column} {name[:60]!r} is nearly {first[:60]!r} of line "
                f"{first_line}; spell them alike, or give one another name"
            )


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    file = io.StringIO(text, newline="")
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise TraceError(f"line {reader.line_num} is not CSV: {error}") from None


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _find_headings(text: str) -> tuple[str, list[str], dict[str, int], int]:
    """The delimiter, the headings, the place of each known column, and the headings' line."""
    head = "".join(text.splitlines(keepends=True)[:LINES_BEFORE_HEADINGS])
    fewest = list(NEEDED)
    for delimiter in DELIMITERS:
        for line, cells in _records(head, delimiter):
            plain, columns = [_plain(cell) for cell in cells], {}
            for name, spellings in (NEEDED | OPTIONAL).items():
                if heading := next((s for s in map(_plain, spellings) if s in plain), None):
                    if plain.count(heading) > 1:
                        raise TraceError(f"line {line} has two columns for {name}; remove one")
                    columns[name] = plain.index(heading)
            lacking = [name for name in NEEDED if name not in columns]
            if not lacking:
                return delimiter, cells, columns, line
            fewest = min(fewest, lacking, key=len)
    wanted = "; ".join(" or ".join(NEEDED[name]) for name in fewest)
    raise TraceError(f"no line has all the headings; it lacks {wanted}")


def _row(line: int, cells: dict[str, str], time_format: str | None) -> Row:
    def cell(name: str, parse: Callable[[str], T]) -> T:
        try:
            if not cells[name]:
                raise ValueError("is empty; fill it in, or remove the line")
            return parse(cells[name])
        except ValueError as error:
            raise TraceError(f"line {line}: {name} {cells[name][:60]!r} {error}") from None

    return Row(
        cell("submitted", lambda text: instant(text, time_format)),
        cell("duration", _duration),
        cell("gpus", _count),
        cell("tenant", str),
        cells.get("recipe") or None,
        cell("save_seconds", _save_time) if cells.get("save_seconds") else None,
    )


def _number(text: str, wanted: str) -> float:
    """A point alone is a decimal point, as in every export."""
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text)  # noqa: RUF001
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError("could be thousands or a fraction; save it with no thousands separator")
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,}", text):
        text = text.replace(",", "")
    elif re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+|\d{1,3}(\.\d{3}){2,}", text):
        text = text.replace(".", "")
    if not re.fullmatch(r"\+?(\d{1,11}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?", text):
        raise ValueError(f"is not {wanted}")
    return float(text.replace(",", "."))


def _count(text: str) -> int:
    number = _number(text, "a number of GPUs")
    if not number.is_integer():
        raise ValueError("is not a whole number; round shares of a GPU up")
    return int(number)


def _duration(text: str, wanted: str = "a number of seconds, or [DAYS-]HH:MM:SS") -> int:
    if clock := re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,5}):([0-5]\d):([0-5]\d(?:\.\d+)?)", text):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * SECOND)
    return round(_number(text, wanted) * SECOND)


def _save_time(text: str) -> int:
    if text.lower() == "never":
        return NEVER_SAVES
    return _duration(text, "a number of seconds, [DAYS-]HH:MM:SS, or never")


def instant(text: str, time_format: str | None = None) -> int:
    """A time with no zone is taken as UTC. Raises ValueError."""
    if not time_format and re.fullmatch(r"\d{1,10}([.,]\d+)?", text):
        return round(float(text.replace(",", ".")) * SECOND)
    try:
        if time_format:
            time = datetime.strptime(text, time_format)
        else:
            iso = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text.removesuffix(" UTC"))
            time = datetime.fromisoformat(re.sub(r" (\d):", r" 0\1:", iso))
    except ValueError:
        raise ValueError(
            f"does not match --time-format {time_format!r}"
            if time_format
            else "is neither like 2027-03-01 09:30:00 nor a number of seconds; "
            "say how to read it, as with --time-format '%d/%m/%Y %H:%M'"
        ) from None
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * SECOND)

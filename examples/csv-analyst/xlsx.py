"""Writes the first visible sheet of an .xlsx workbook as CSV, with only the standard library.

    python3 xlsx.py WORKBOOK CSV

What it skipped or assumed goes to standard output.
"""

import csv
import posixpath
import re
import sys
import zipfile
from datetime import datetime, timedelta
from decimal import Decimal
from xml.etree import ElementTree

# The number formats that every workbook has, and that show a date or a time of day.
BUILT_IN_DATES = {*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)}


class Workbook:
    def __init__(self, path):
        self.archive = zipfile.ZipFile(path)
        book = self.part("workbook.xml")
        links = list(self.part("_rels/workbook.xml.rels"))
        by_id = {link.get("Id"): link for link in links}
        by_type = {kind_of(link): link.get("Target") for link in links}

        self.sheets = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next(by_id[value] for key, value in sheet.items() if key.endswith("}id"))
            if sheet.get("state", "visible") == "visible" and kind_of(link) == "worksheet":
                self.sheets[sheet.get("name")] = link.get("Target")
        self.strings = [text_of(item) for item in self.part(by_type["sharedStrings"])] if "sharedStrings" in by_type else []
        self.dates = date_styles(self.part(by_type["styles"])) if "styles" in by_type else set()
        from_1904 = any(settings.get("date1904") in ("1", "true") for settings in book.iterfind("{*}workbookPr"))
        self.epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
        self.unknown = 0

    def part(self, name):
        return ElementTree.fromstring(self.archive.read(posixpath.normpath(posixpath.join("/xl", name))[1:]))

    def rows(self, sheet):
        """Returns the rows that have a value by their numbers, each as a dict from column to text."""
        rows, number = {}, 0
        for row in self.part(self.sheets[sheet]).iterfind("{*}sheetData/{*}row"):
            number, cells, column = int(row.get("r", number + 1)), {}, 0
            for cell in row.iterfind("{*}c"):
                column = column_of(cell.get("r")) if cell.get("r") else column + 1
                if text := self.value(cell):
                    cells[column] = text
            if cells:
                rows[number] = cells
        return rows

    def value(self, cell):
        kind, stored = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "inlineStr":
            return "".join(map(text_of, cell.iterfind("{*}is")))
        if kind == "e" or not stored:
            self.unknown += kind == "e" or kind == "n" and cell.find("{*}f") is not None
            return ""
        if kind == "s":
            return self.strings[int(stored)]
        if kind == "b":
            return "true" if stored == "1" else "false"
        if kind != "n":
            return stored
        if int(cell.get("s", 0)) in self.dates:
            moment = self.epoch + timedelta(seconds=round(float(stored) * 86400))
            return str(moment.time()) if 0 <= float(stored) < 1 else str(moment).replace(" 00:00:00", "")
        # A spreadsheet shows 15 digits, and those after them are the noise of binary fractions.
        return stored if stored.isdigit() else format(Decimal(f"{float(stored):.15g}"), "f")


def kind_of(link):
    return link.get("Type").rpartition("/")[2]


def text_of(item):
    text = "".join(piece.text or "" for piece in item.findall("{*}t") + item.findall("{*}r/{*}t"))
    return re.sub("_x(00[0-9A-Fa-f]{2})_", lambda escape: chr(int(escape[1], 16)), text)


def column_of(reference):
    column = 0
    for letter in reference.rstrip("0123456789"):
        column = column * 26 + ord(letter) - ord("A") + 1
    return column


def date_styles(styles):
    """A date is stored as a number, and only its cell's format tells the two apart."""
    formats = set(BUILT_IN_DATES)
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        code = custom.get("formatCode").lower()
        is_duration = re.search(r"\[[hms]+\]", code)
        if not is_duration and re.search("[ymdhs]", re.sub(r'"[^"]*"|\[[^]]*\]|[\\_*].', "", code)):
            formats.add(int(custom.get("numFmtId")))
    return {i for i, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if int(style.get("numFmtId", 0)) in formats}


def convert(source, target):
    book = Workbook(source)
    sheet, *others = book.sheets
    rows = book.rows(sheet)
    columns = sorted({column for row in rows.values() for column in row})
    with open(target, "w", encoding="utf-8", newline="") as out:
        # Blank rows stay, so that a line's number is its row's.
        for number in range(1, max(rows, default=0) + 1):
            csv.writer(out, quoting=csv.QUOTE_ALL).writerow(rows[number].get(column, "") for column in columns if number in rows)
    print(f"Took the sheet {sheet}" + (f", and not {', '.join(others)}." if others else "."))
    if book.unknown:
        print(f"Cells left empty for an error, or for a formula with no stored result: {book.unknown}.")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    try:
        convert(*sys.argv[1:])
    except (zipfile.BadZipFile, ElementTree.ParseError, LookupError, ValueError, OverflowError) as error:
        sys.exit(f"The file cannot be read as an .xlsx workbook ({error}). Save it as .xlsx or CSV, with no password.")

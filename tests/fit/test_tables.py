"""Tables as people save them give the same measurement, or a message that names the cause."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.inputs import tables, units
from sweep.report.observer import Observer
from sweep.studies.fit.measurement import MAX_ROWS, read_measurement

COLUMNS = load_sweep("tippe").trajectory_columns
TIMES = np.round(np.cumsum(np.random.default_rng(0).uniform(0.005, 0.015, 30)), 5)
TILTS = np.round(10 + 400 * TIMES + np.sin(90 * TIMES), 2)


def rows(form, times=TIMES, tilts=TILTS):
    return "".join(form.format(*each) + "\n" for each in zip(times, tilts, strict=True))


PLAIN = "t,tilt_deg\n" + rows("{},{}")
GERMAN = '"Time (s)";"Tilt (rad)"\n' + rows("{:.9E};{:.9E}", 12.5 + TIMES, np.radians(TILTS))
GERMAN = GERMAN.replace(".", ",")
# Tracker has no derivatives at the ends.
GAPS = rows("{}  {} ", TIMES[:1], TILTS[:1]) + rows("{} 1.5 {} 2.5", TIMES[1:], TILTS[1:])


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **choices):
        if not isinstance(content, pd.DataFrame):
            data = content if isinstance(content, bytes) else content.encode()
            (content := tmp_path / name).write_bytes(data)
        return read_measurement(content, COLUMNS, choices, Observer())

    return read


def assert_is_the_curve(measurement):
    assert measurement.names == ["tilt_deg"]
    assert measurement.elapsed == pytest.approx(TIMES - TIMES[0], abs=1e-8)
    assert measurement.values[0] == pytest.approx(TILTS)


SAVED = {
    "plain": PLAIN,
    "Tracker": "protractor_A\nt\tθ\tω\n" + rows("{}\t{}\t"),
    "phyphox in German": GERMAN,
    "Excel on Windows": "\ufeff" + PLAIN.replace("\n", ",,\r\n") + ",,,\r\n",
    "an old Mac": PLAIN.replace("\n", "\r"),
    "aligned with spaces": "  time (s)   tilt (deg)\n" + rows("  {:8}  {:9}"),
    "quoted decimal commas": "t,tilt\n" + rows('"{}","{}"').replace(".", ","),
    "milliseconds": "Time [ms];Theta [°]\n" + rows("{};{}", 1000 * TIMES),
    "a row of units": "time,tilt\nms,deg\n" + rows("{},{}", 1000 * TIMES),
    "units in the cells": "t\ttilt\n" + rows("{} s\t{}°"),
    "a title and a footer": f"Take 3, 12 March\n\n{PLAIN}\nmean,70\n",
    "NumPy's savetxt": "# t tilt\n" + rows("{:.18e} {:.18e}"),
    "padded": PLAIN + "0.9,NaN\n1.0,\nNaN,NaN\n",
    "a clock": "time,tilt\n" + rows("14:05:{:08.5f},{}", 7 + TIMES),
    "newest first": "t,tilt\n" + rows("{},{}", TIMES[::-1], TILTS[::-1]),
    "units under spaced headers": "t tilt\n[ms] [deg]\n" + rows("{} {}", 1000 * TIMES),
    "a column of units": "t,tilt,Unit\n" + rows("{},{},rad", TIMES, np.radians(TILTS)),
    "words that start with a digit": "t,tilt,2nd take\n" + rows("{},{},") + "30 rows exported\n",
    "its error beside it": "t,θ,±θ\n" + rows("{},{},5"),
    "a number among the headers": "t,tilt,240\n" + rows("{},{},1"),
    "Tracker with spaces and decimal commas": "mass_A\nt θ\n" + rows("{} {}").replace(".", ","),
    "Tracker with spaces and empty cells": "mass_A\nt ω θ α\n" + GAPS,
    "those with decimal commas": "mass_A\nt ω θ α\n" + GAPS.replace(".", ","),
    "those with a space after each": ("t ω θ α\n" + GAPS).replace("\n", " \n"),
    "a unit that touches its name": "t tilt(deg)\n" + rows("{} {}"),
    "full-width brackets": "t\uff08ms\uff09,tilt\n" + rows("{},{}", 1000 * TIMES),
    "a cell's own unit": "t,tilt_deg\n" + rows("{},{} rad", TIMES, np.radians(TILTS)),
    "frames at a rate": "t (1/240 s),tilt\n" + rows("{},{}", 240 * TIMES),
    "and with units": "mass_A\nt (s) θ (°)\n" + rows("{} {}").replace(".", ","),
    "known names in the preamble": "Tilt against time\ntime 12:03\nt tilt n\n" + rows("{} {} a"),
    "more of them than in the header": "t,tilt,spin\nt,tilt,note\n" + rows("{},{},a"),
    "a table in the preamble": "rpm,tilt\n2200,5\n\nt,tilt\n" + rows("{},{}"),
    "a remark under the headers": "t,tilt\n# time,spin\n" + rows("{},{}"),
    "units in a comment": "# t,tilt\n# ms,deg\n" + rows("{},{}", 1000 * TIMES),
    "a # that is no comment": "Frame #,t,note,tilt\n" + rows("7,{},take # 3,{}"),
    "other columns": "frame,note,t,tilt\n" + rows("7,ok,{},{}"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_text_however_it_was_saved(read, text):
    assert_is_the_curve(read(text))


def test_a_zip_a_workbook_and_a_frame(read):
    archive, book, frame = io.BytesIO(), io.BytesIO(), pd.DataFrame({"t": TIMES, "tilt": TILTS})
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("Raw Data.csv", GERMAN)
        packed.writestr("meta/time.csv", PLAIN)
    frame.to_excel(book, startrow=2, startcol=1, index=False)
    assert_is_the_curve(read(archive.getvalue(), "export.zip"))
    assert_is_the_curve(read(book.getvalue(), "book.xlsx"))
    assert_is_the_curve(read(frame.to_parquet(), "frame.parquet"))
    assert_is_the_curve(read(frame.set_index("t")))


def test_a_frame_of_text_may_hold_a_row_of_units_and_quotes(read):
    frame = pd.read_csv(io.StringIO("t,tilt\nms,deg\n" + rows("{},{}", 1000 * TIMES)))
    assert_is_the_curve(read(frame.assign(note='"')))


def test_two_measurements_in_one_zip_are_refused(read):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("a.csv", PLAIN)
        packed.writestr("b.csv", PLAIN)
    with pytest.raises(InputError, match="both fit"):
        read(archive.getvalue(), "export.zip")


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx", "data.parquet"])
def test_the_limit_of_rows_is_exact(read, monkeypatch, name):
    monkeypatch.setattr("sweep.studies.fit.measurement.MAX_ROWS", 500)
    monkeypatch.setattr(tables, "CHUNK", 1000)

    def saved(count):
        frame, file = pd.DataFrame({"t": range(count), "tilt": 45}), io.BytesIO()
        if name.endswith(".csv"):
            return "A title\n" + frame.to_csv(index=False) + "# the end\n" + ",\n" * 500
        frame.to_excel(file, startrow=2) if name.endswith(".xlsx") else frame.to_parquet(file)
        return file.getvalue()

    assert len(read(saved(500), name).table) == 500
    monkeypatch.delattr(tables, "_from_lines")  # so it is refused before the whole is parsed
    with pytest.raises(InputError, match="past the limit of 500 rows"):
        read(saved(501), name)


@pytest.mark.parametrize("cell", ["B1000000", "GS3"])
def test_a_value_far_out_is_refused_before_the_sheet_is_built(read, monkeypatch, cell):
    monkeypatch.delattr(tables, "CalamineWorkbook")
    (book := openpyxl.Workbook()).active[cell] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match=r"past the limit of (100,000 rows|200 columns)"):
        read(file.getvalue(), "book.xlsx")


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_formatting_far_out_and_merged_cells_do_no_harm(read):
    sheet = (book := openpyxl.Workbook()).active
    for row in [("Take 3",), ("t", "tilt"), *zip(TIMES, TILTS, strict=True)]:
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    sheet["AMJ200000"].number_format = "0.00"
    book.save(file := io.BytesIO())
    assert_is_the_curve(read(file.getvalue(), "book.xlsx"))


def test_a_huge_workbook_is_refused_before_it_is_parsed(read):
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/worksheets/sheet1.xml", bytes(70_000_000))
    with pytest.raises(InputError, match="past the limit of 20 MB"):
        read(book.getvalue(), "book.xlsx")


def test_columns_are_chosen_by_header_or_number_with_any_unit(read):
    assert_is_the_curve(read("Uhr,Winkel\n" + rows("{},{}"), t="uhr", tilt="Winkel"))
    bare = rows("{},{}", 1000 * TIMES, np.radians(TILTS))
    assert_is_the_curve(read(bare, t="1 (ms)", tilt_deg="2 (rad)"))
    assert_is_the_curve(read("ms,Angle (rad) Run #1\n" + bare, t=1, tilt_deg=2))
    assert_is_the_curve(read(pd.DataFrame(np.column_stack([TIMES, TILTS])), t=1, tilt_deg=2))


@pytest.mark.parametrize("above", ["", "Spin\n", "Date,Time\n2024-03-12,14:05\n"])
def test_a_column_that_is_chosen_by_number_keeps_the_unit_in_its_header(read, above):
    text = f"{above}t (ms),angle\n# take 3, in March\n" + rows("{},{}", 1000 * TIMES)
    assert_is_the_curve(read(text, t=1, tilt_deg=2))


@pytest.mark.parametrize("above", ["", "Take 3,,,\n"])
@pytest.mark.parametrize(
    "headers", ["Uhr (ms),Winkel,240,3", "t (ms),2200,2400,", "1st (ms),2nd,,"]
)
def test_numbers_among_the_headers_do_not_hide_them(read, above, headers):
    text = f"{above}{headers}\n" + rows("{},{},,", 1000 * TIMES)
    assert_is_the_curve(read(text, t=1, tilt_deg=2))


@pytest.mark.parametrize(
    ("headers", "name", "cause"),
    [
        ("t,x_px,b", "x", "'px' has no size"),
        ("t,Angle (grad) Run #1,b", "tilt", "may mean degrees or gons"),
        ("t,Drehzahl in 1/s,b", "spin", "may count turns or radians"),
        ("t,1,2", "tilt", "'2' is a header, and another column's number"),
    ],
)
def test_a_chosen_column_is_not_guessed_at(read, headers, name, cause):
    with pytest.raises(InputError, match=cause):
        read(f"{headers}\n" + rows("{},{},7"), **{name: 2})


def test_a_number_in_a_header_is_no_part_of_its_unit(read):
    assert_is_the_curve(read("t,from 5 deg\n" + rows("{},{}"), tilt=2))


def test_a_row_of_units_is_no_header_though_its_words_could_be(read):
    found = read("time,precession,note\nseconds,rpm,-\n" + rows("{},{},a"))
    assert found.names == ["precession_rpm"]
    assert read("Date,Time\n2024-03-12,14:05\nt,rpm\n" + rows("{},{}")).names == ["spin_rpm"]


def test_a_tachometer_in_hertz_counts_turns_and_empty_cells_are_passed_over(read):
    found = read("t,spin (Hz),tilt\n0,35,\n1,,12\n2,30,14\n")
    table = found.table.set_index("t")
    assert table["spin_rpm"].dropna().to_dict() == pytest.approx({0: 2100, 2: 1800})
    assert table["tilt_deg"].dropna().to_dict() == {1: 12, 2: 14}


REFUSED = {
    "looks like radians": "t,tilt\n" + rows("{},{}", TIMES, np.radians(TILTS)),
    "more than a turn": "t,tilt (rad)\n" + rows("{},{}"),
    "could each be tilt_deg": "t,tilt,theta\n" + rows("{0},{1},{1}"),
    "none is called time": "frame,tilt\n" + rows("{},{}"),
    "none but the time is a quantity": "t,wobble\n" + rows("{},{}"),
    "not a unit that converts to deg": "t,tilt (kg)\n" + rows("{},{}"),
    "the time goes back at line 32": PLAIN + rows("{},{}"),
    "line 32 has '1O' under": PLAIN + "0.9,1O\n",
    "more values than there are headers": PLAIN.replace(".", ","),
    "may mark thousands or decimals": "t;spin\n1;2,100\n2;1,950\n3;1,800\n",
    "the point in '2.100' may mark": "t;spin\n1;2.100\n2;1.450\n3;980\n",
    "spaces don't show which": "t tilt spin\n" + rows("{} {} 2000") + "0.9 1900\n",
    "line 2 has fewer values": "t   tilt  spin\n0   10\n1   12    2000\n",
    "line 3 has fewer values": "t tilt spin\n0 10 2000 \n1 1900 \n",
    "'Grad' may mean degrees or gons": "t,tilt (Grad)\n" + rows("{},{}"),
    "'px' has no size": "t,x\ns,px\n" + rows("{},{}"),
    "'2200 rpm' is not a unit": "t,spin (2200 rpm)\n" + rows("{},{}"),
    "its times are in 'hh:mm'": "time (hh:mm),tilt\n12:00,10\n12:01,20\n",
    "on line 2 takes in the rows": 't,tilt,note\n0,5,"\n' + rows("{},{},"),
    "line 32 has a NUL byte": PLAIN + "\0\0",
    "line 32 has 't' under": PLAIN + PLAIN,
    "line 3 has 't' under": "t,tilt_deg\n0,5\n" + PLAIN,
    "not UTF-8": PLAIN.encode("utf-16"),
    "no table of numbers": "",
    "past the limit": "t,tilt\n" + "1,2\n" * (MAX_ROWS + 1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_ambiguous_or_wrong_is_named(read, cause):
    with pytest.raises(InputError, match=f"data.csv: .*{cause}"):
        read(REFUSED[cause])


def test_the_window_is_in_the_times_of_the_file(read):
    found = read("t (ms),tilt\n" + rows("{},{}", 5000 + 10 * np.arange(30))).between(5100, 5200)
    assert found.elapsed == pytest.approx(np.linspace(0, 0.1, 11))
    with pytest.raises(InputError, match="from 5000 to 5290 ms"):
        found.between(0, 1)


@pytest.mark.parametrize(
    ("written", "unit", "factor"),
    [
        ("mm", "m", 1e-3),
        ("rad/s", "rpm", 30 / np.pi),
        ("Hz", "rad/s", 2 * np.pi),
        ("°/s", "rpm", 1 / 6),
        ("1/min", "rpm", 1),
        ("g cm²", "kg m^2", 1e-7),
    ],
)
def test_units(written, unit, factor):
    assert units.factor(written, unit) == pytest.approx(factor)

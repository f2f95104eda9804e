"""Tables as programs and spreadsheets save them."""

import pytest

from footfall.events.arrays import Events
from footfall.events.errors import InputError
from footfall.events.formats.text import table
from footfall.events.open import open_recording
from footfall.events.options import ReadOptions

STYLES = {
    "metavision": ("", "{x},{y},{p},{t}\n"),
    "rpg": ("", "{s:.9f} {x} {y} {p}\n"),
    "e2vid": ("346 260\n", "{s:.6f} {x} {y} {p}\n"),
    "savetxt": ("# t x y p\n", "{t:.18e} {x:.18e} {y:.18e} {p:.18e}\n"),
    "aligned": ("  time (s)   x   y  pol\n", "{s:12.6f} {x:4d} {y:4d} {sign:+3d}\n"),
    "german": ("\ufeffsep=;\r\nZeit [ms];X;Y;Polarity\r\n", "{comma_ms};{x};{y};{sign}\r\n"),
    "title": ("Walk 3, 2024-05-06, 10 m\n\nP\tY\tX\tTimestamp\n", "{p}\t{y}\t{x}\t{t}\n"),
    "pandas": (",t,x,y,p\n", "{n},{t},{x},{y},{word}\n"),
    "R": ('"t" "x" "y" "p"\n', '"{from_one}" {t} {x} {y} {p}\n'),
    "sentence": ("Each row gives time in us, x, y and polarity\n", "{t} {x} {y} {p}\n"),
    "pandas with no names": ("0,1,2,3\n", "{t},{x},{y},{p}\n"),
    "quoted": ('"timeStamp","xAddr","yAddr","polarity","note"\n', '"{t:,}","{x}","{y}","{p}",a\n'),
    "thousands": ("t;x;y;p;\n;;;;\n", "{dotted};{x};{y};{p};\n"),
    "nanoseconds": ("x|y|t_ns|p\r", "{x}|{y}|{t}000|{p}\r"),
    "units row": ("x,y,time,on\npx,px,\u00b5s,\n", "{x}, {y}, {t}, {p}\n"),
    "dashes for units": ("t,x,y,p\n-,-,-,-\n", "{t},{x},{y},{p}\n"),
    "remark": ("# Format is time (float s), x, y, polarity\n", "{s:.6f}\t{x}\t{y}\t{p}\n\n"),
    "other order": ("", "{p};{t};{x};{y}\n"),
}


def text_of(events, header, row):
    lines = [header]
    for n, (t, x, y, p) in enumerate(
        zip(*(getattr(events, c).tolist() for c in "txyp"), strict=True)
    ):
        spelt = {
            "comma_ms": f"{t / 1e3:.3f}".replace(".", ","),
            "from_one": n + 1,
            "dotted": f"{t:,}".replace(",", "."),
        }
        lines.append(
            row.format(n=n, t=t, x=x, y=y, p=p, s=t / 1e6, sign=2 * p - 1, word=bool(p), **spelt)
        )
    return "".join(lines)


def read(tmp_path, text, **options):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return open_recording(tmp_path / "a.csv", options=ReadOptions(**options)).read()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("large", [False, True])
def test_a_style_reads_right(tmp_path, events, style, large, monkeypatch):
    if large:
        monkeypatch.setattr(table, "_BLOCK_BYTES", 1000)
    text = text_of(events[:200], *STYLES[style])
    assert read(tmp_path, text if large else text.rstrip("\r\n")) == events[:200]


@pytest.mark.parametrize(
    ("text", "option", "value", "times"),
    [
        ("1.250 5 6 1\n1.251 7 8 0\n", "time_unit", "ms", [1250, 1251]),
        ("a,b,c,d\n6,5,1,100\n8,7,0,101\n", "columns", "y,x,p,t", [100, 101]),
        ("9,100,5,6,1\n9,101,7,8,0\n", "columns", "_,t,x,y,p", [100, 101]),
    ],
)
def test_what_is_ambiguous_names_its_option(tmp_path, text, option, value, times):
    with pytest.raises(InputError, match="--" + option.replace("_", "-")):
        read(tmp_path, text)
    assert read(tmp_path, text, **{option: value}) == Events.of(times, [5, 7], [6, 8], [1, 0])


@pytest.mark.parametrize("row", ["{t}000,{x},{y},{p}\n", "{whole_ms},{x},{y},{p}\n"])
def test_whole_numbers_that_cannot_be_microseconds_are_not_taken_for_them(tmp_path, events, row):
    text = "".join(
        row.format(t=t, whole_ms=t // 1000, x=x, y=5, p=t % 2)
        for t, x in zip(events.t.tolist(), events.x.tolist(), strict=True)
    )
    with pytest.raises(InputError, match="--time-unit"):
        read(tmp_path, text)


@pytest.mark.parametrize("line", [2, 3, 150])
@pytest.mark.parametrize(
    "damaged", ["5000100,12,oops,1", "5000100,12,,1", "5000100,12,3", ",12,n/a,1", "#DIV/0!,1,2,1"]
)
def test_a_damaged_row_is_reported_by_its_line(tmp_path, events, line, damaged, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_BYTES", 1000)
    lines = text_of(events[:200], "t,x,y,p\n", "{t},{x},{y},{p}\n").splitlines()
    lines[line - 1] = damaged
    with pytest.raises(InputError, match=f"line {line} "):
        read(tmp_path, "\n".join(lines))


@pytest.mark.parametrize("style", ["metavision", "rpg", "german", "title", "units row"])
def test_tables_that_programs_write_need_no_tidying(tmp_path, events, style, monkeypatch):
    monkeypatch.setattr(table._Table, "_check", None)
    assert read(tmp_path, text_of(events, *STYLES[style])) == events


def test_a_table_with_an_empty_column_is_not_taken_for_one_with_no_events(tmp_path):
    assert not len(read(tmp_path, "t,x,y,p\n"))
    with pytest.raises(InputError, match="no row holds"):
        read(tmp_path, "t,x,y,p\n100,1,2,\n101,3,4,\n")


def test_a_cut_inside_the_last_time_drops_that_row(tmp_path, events, caplog):
    assert read(tmp_path, text_of(events[:50], *STYLES["metavision"])[:-3]) == events[:49]
    assert "cut short" in caplog.text


def test_joined_tables_repeat_their_header(tmp_path, events):
    parts = (text_of(part, "t,x,y,p\n", "{t},{x},{y},{p}\n") for part in (events[:9], events[9:20]))
    assert read(tmp_path, "# second take\n".join(parts)) == events[:20]


def test_times_that_a_spreadsheet_rounded_are_refused(tmp_path):
    with pytest.raises(InputError, match="rounded"):
        read(tmp_path, "t,x,y,p\n1.67405E+15,1,2,1\n1.67405E+15,3,4,0\n")

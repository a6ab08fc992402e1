import gzip
import lzma
import os

import pandas as pd
import pytest

from shortlist.io import iter_table, read_table, tables

CLEAN = "userId,item,rating\n1,007,4.5\n2,b c,3\n30,é,0.25\n"


@pytest.fixture
def table_of(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "table.csv", **options)

    return read


def check_clean(table, columns=("user_id", "item", "rating")):
    assert table.ids(columns[0]).tolist() == [1, 2, 30]
    assert table.ids(columns[1]).tolist() == ["007", "b c", "é"]
    assert table.numbers(columns[2]).tolist() == [4.5, 3, 0.25]


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "other case": CLEAN.replace("userId,item", "USER ID,Item"),
    "title": "Ratings, exported\n\n" + CLEAN,
    "padded title": "Ratings,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "row numbers": ",userId,item,rating\n0,1,007,4.5\n1,2,b c,3\n2,30,é,0.25\n",
    "ids as floats": "userId,item,rating\n1.0,007,4.5\n2.0,b c,3\n30.0,é,0.25\n",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(table_of, text):
    check_clean(table_of(text))


@pytest.mark.parametrize("title", ["", "Films\n\n"])
@pytest.mark.parametrize("counts", [(5, 2, 2, 1, 3, 2), (2, 2, 2), (1, 3, 3)])
@pytest.mark.parametrize(("delimiter", "mark"), [",|", ",;", ",\t", "|;", "|,", ";,", "\t|", ", "])
def test_a_list_within_a_cell_does_not_set_the_delimiter(table_of, delimiter, mark, counts, title):
    genres = [mark.join("abcde"[:count]) for count in counts]
    rows = [("id", "name", "genres"), *((str(at), "Film", text) for at, text in enumerate(genres))]
    lines = [delimiter.join(row) + "\n" for row in rows]
    table = table_of(title + "".join(lines))
    assert table.names == ["id", "name", "genres"]
    assert table.ids("genres").tolist() == genres
    if len(set(counts)) > 1:  # with no header, only their unevenness tells the lists from columns
        assert table_of(title + "".join(lines[1:])).ids(2).tolist() == genres


def test_commas_and_spaces_that_happen_to_be_even_do_not_set_the_delimiter(table_of):
    assert table_of("Ratings, spring\n1;4,5\n2;3,5\n").numbers(1).tolist() == [4.5, 3.5]
    assert table_of("Our people\nfull name,age\nAnn Lee,30\n").names == ["full name", "age"]
    with pytest.raises(ValueError, match="Expected 2 columns, got 3"):
        table_of("name;age\nLee, Ann;30\nLi, Bo;40;x\nWu, Cy;50\n")


def test_a_file_without_a_header_keeps_its_first_row(table_of):
    table = table_of(CLEAN.partition("\n")[2])
    assert not table.has_header
    check_clean(table, (0, 1, -1))
    assert len(table_of("ann,1,\nbob,2,5\ncy,1,4\n")) == 3
    assert len(table_of("ann,fig\nbob,pear\n", header=False)) == 2


def test_compressed_files_other_encodings_and_parquet(tmp_path, table_of):
    for name, module in (("t.csv.gz", gzip), ("t.CSV.XZ", lzma)):
        (tmp_path / name).write_bytes(module.compress(CLEAN.encode()))
        check_clean(read_table(tmp_path / name))
    check_clean(table_of(CLEAN.encode("utf-16"), encoding="utf-16"))
    pd.read_csv(tmp_path / "t.csv.gz", dtype={"item": "category"}).to_parquet(
        tmp_path / "t.parquet"
    )
    check_clean(read_table(tmp_path / "t.parquet"))


@pytest.mark.parametrize("text", ["user,item\n", "user,item"])
def test_a_header_alone_is_a_table_with_no_rows(table_of, text):
    table = table_of(text)
    assert (table.names, len(table), table.ids("user").size) == (["user", "item"], 0, 0)


def test_blocks_cover_the_file_and_number_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 256)
    (tmp_path / "t.csv").write_text("a,b\n" + "".join(f"{i},1\n" for i in range(500)) + "500,x\n")
    blocks = list(iter_table(tmp_path / "t.csv"))
    assert len(blocks) > 5
    assert [value for block in blocks for value in block.ids("a")] == list(range(501))
    with pytest.raises(ValueError, match="column 'b' of data row 501 has 'x'"):
        blocks[-1].numbers("b")


@pytest.mark.parametrize(
    "times",
    [
        ("1706659200", "1706745600"),
        ("2024-01-31", "2024-02-01 00:00:00"),
        ("2024-01-31T01:00:00+01:00", "2024-02-01T00:00:00Z"),
        ("31/01/2024", "01/02/2024"),
        ("1/31/2024 12:00 AM", "2/1/2024 12:00 AM"),
        ("31.01.2024 00:00", "01.02.2024 00:00"),
        ("31 Jan 2024", "1 Feb 2024"),
    ],
)
def test_dates_in_any_clear_spelling(table_of, times):
    table = table_of("id,when\n1,{}\n2,{}\n".format(*times))
    assert table.times("when").tolist() == [1706659200, 1706745600]


@pytest.mark.parametrize("name", ["date", "updated", "step"])
def test_times_that_are_numbers_stay_as_they_are(table_of, name):
    assert table_of(f"{name}\n45322\n45323.5\n").times(name).tolist() == [45322, 45323.5]


@pytest.mark.parametrize(
    ("text", "method", "message"),
    [
        ("", "ids", "it is empty"),
        ("a,c\n1,2\n", "ids", "no column 'b'; it has: a, c"),
        ("b,b\n1,2\n", "ids", "2 columns named 'b'"),
        ("a,b\n1,2\n3,4\n5,\n6,7\n", "ids", "column 'b' of data row 3 is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "ids", "Expected 2 columns, got 3"),
        ("a;b\n1;1,234\n", "numbers", "'1,234', not a number with the decimal mark '.'"),
        ("a;b\n1;0,5\n2;1.234\n", "numbers", "'1.234', not a number with the decimal mark ','"),
        ("a,b\n1,01/02/2024\n", "times", "day-first or month-first"),
        ("a,b\n1,31/01/24\n", "times", "like 2024-01-31"),
        ("a,b\n1,5\n2,soon\n", "times", "data row 2 has 'soon'"),
        ("0,1\n5,6\n", "ids", "may be a header or data"),
        ("ann,fig,\nbob,pear,5\ncy,fig,4\n", "ids", "an empty cell above numbers"),
        ("x,4\n5,6\n", "ids", "has 'x' above numbers"),
        ("a,b\n1,é\n".encode("latin-1"), "ids", "save it as UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(table_of, text, method, message):
    with pytest.raises(ValueError, match=message) as caught:
        getattr(table_of(text), method)("b")
    assert "table.csv" in str(caught.value)


@pytest.mark.parametrize(
    "odd",
    ["007", "-0", "-07", "+7", "0x10", "0x" + "F" * 16, "7.0", "1e3", "1" + "0" * 18, "\u0667"],
)
def test_ids_stay_text_if_one_would_change_as_an_integer(table_of, odd):
    assert table_of(f"id\n5\n-3\n{odd}\n").ids("id").tolist() == ["5", "-3", odd]
    assert table_of(f"id\n{odd}\n5\n").ids("id").tolist() == [odd, "5"]


def test_texts_are_strings_even_when_empty_or_numeric(table_of):
    table = table_of("id,zip,note\n1,10115,\n2,75001,\u00a0a b\u00a0\n")
    assert table.texts("zip").tolist() == ["10115", "75001"]
    assert table.texts("note").tolist() == ["", "a b"]


def test_long_texts_of_many_lines_do_not_mislead_the_sample(table_of):
    text = "\n".join(["some words, and more; " * 100] * 30).strip()
    table = table_of("id,body,year\n" + "".join(f'{at},"{text}",2020\n' for at in range(10)))
    assert table.texts("body").tolist() == [text] * 10


@pytest.mark.parametrize("foot", ["Total,,7.75", ",Grand Total,7.75", "SUM:,33,7.75\n,,\n"])
def test_a_row_of_totals_is_refused(table_of, foot):
    with pytest.raises(ValueError, match=r"table.csv: its last row, .* seems to sum up"):
        table_of(CLEAN + foot)


def test_total_is_a_word_like_any_other_elsewhere(table_of):
    for text in ("total,3\nup,4\n", "up,3\nTotal Recall,4\n", "up,3\ntotal,\n"):
        assert len(table_of("title,stars\n" + text)) == 2


@pytest.mark.parametrize("note", ["plain", '"two\nlines, 1"'])
def test_a_file_of_many_blocks_is_read_on_threads(table_of, note):
    rows = [f"{at},{note if at > 300 else 'plain'},{at / 4}\n" for at in range(150_000)]
    table = table_of("".join(['"id","note","x"\n', *rows]))
    assert table.arrow[0].num_chunks > 1
    assert table.ids("id").tolist() == (4 * table.numbers("x")).tolist() == list(range(150_000))
    assert table.texts("note")[-1] == note.strip('"')
    with pytest.raises(ValueError, match="Row #150002: Expected 3 columns"):
        table_of("".join(["id,note,x\n", *rows, "1,2\n"]))


@pytest.mark.parametrize("title", ["", "Sold out\n\n", "# Sold out, 2024\n# From the shop\n"])
@pytest.mark.parametrize("name", ["id", "Item ID"])
def test_a_title_above_one_column_of_ids(table_of, title, name):
    assert table_of(f"{title}{name}\n5\n7\n9\n").ids(name).tolist() == [5, 7, 9]


@pytest.mark.parametrize("words", ["fig 5 7", "fig id", "id 5 fig", "5 id 7"])
def test_one_column_of_words_has_no_title(table_of, words):
    table = table_of("\n".join(["word", *words.split()]))
    assert table.texts("word").tolist() == words.split()


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_columns_can_be_changed_in_place_and_a_name_need_not_be_utf8(tmp_path, form):
    path = tmp_path / os.fsdecode(b"caf\xe9." + form.encode())
    frame = pd.DataFrame({"id": [1, 2], "x": [0.5, 1.5], "e": [[1.0], [2.0]]})
    path.write_bytes(frame.to_csv().encode() if form == "csv" else frame.to_parquet())
    table = read_table(path)
    for read, name in [(table.ids, "id"), (table.numbers, "x"), (table.vectors, "e")]:
        read(name)[:] = 0
        assert read(name).tolist() == frame[name].tolist()


def test_a_parquet_column_of_the_wrong_type_is_named(tmp_path):
    pd.DataFrame({"wait": pd.to_timedelta([], "s")}).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    for read in (table.vectors, table.times, table.numbers):
        with pytest.raises(ValueError, match="column 'wait' holds duration"):
            read("wait")


def test_reading_does_not_import_pandas(tmp_path, run_python):
    (tmp_path / "rows.csv").write_text("a,b,c,d\n1,x, 0.5,2024-01-31\n2,,1,2024-02-01\n")
    (tmp_path / "qrels").write_text("1 0 a 1\n")
    code = """
        import sys, shortlist as sl

        table = sl.io.read_table(sys.argv[1] + "/rows.csv")
        table.ids("a"), table.texts("b"), table.numbers("c"), table.times("d")
        sl.io.read_qrels(sys.argv[1] + "/qrels")
        print("pandas" in sys.modules)
    """
    assert run_python(code, tmp_path).stdout == "False\n"


def test_a_program_may_end_straight_after_a_read(tmp_path, run_python):
    """Arrow's threads still hold the file for a moment, and could abort Python as it shuts down."""
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    code = "import sys, shortlist as sl; list(sl.io.iter_table(sys.argv[1]))"
    assert [run_python(code, tmp_path / "rows.csv").returncode for _ in range(3)] == [0] * 3


@pytest.mark.parametrize("before", [3, 5000])
@pytest.mark.parametrize("after", ["", '9,"Heat"\n10,Up\n'])
def test_a_stray_quote_does_not_swallow_rows(table_of, before, after):
    start, rest = "id,title\n" + "1,Alien\n" * before, "8,Big\n" * 30 + after
    with pytest.raises(ValueError, match=f"line {before + 2:,} opens a quote"):
        table_of(start + '7,"Weird Al\n' + rest)
    titles = table_of(start + '6,"Weird" Al\n7,"Two\nlines"\n' + rest).texts("title")
    assert titles[before + 1 : before + 3].tolist() == ["Two\nlines", "Big"]

"""A table gives the same numbers however it was saved, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from lowsnr.harness.results import UsageError
from lowsnr.harness.tables import read_table

X = np.random.default_rng(0).normal(size=(7, 4)) * [1, 1e-7, 1e5, 3]
NAMED = pd.DataFrame(X, columns=["age", "größe", "a, b", "rs12"])
PLAIN = NAMED.to_csv(index=False, header=False)
SAVED = {
    "plain": PLAIN,
    "header": NAMED.to_csv(index=False),
    "index": NAMED.to_csv(),
    "named index": NAMED.to_csv(index_label="ID"),
    "text labels": NAMED.set_axis(list("abcdefg")).to_csv(index_label="person"),
    "text labels alone": NAMED.set_axis(list("abcdefg")).to_csv(header=False),
    "unnamed frame": pd.DataFrame(X).to_csv(),
    "unnamed frame, no index": pd.DataFrame(X).to_csv(index=False),
    "write.table": NAMED.set_axis(list("1234567")).to_csv(sep=" ", index_label=False, quoting=2),
    "semicolons": NAMED.to_csv(sep=";", index=False),
    "write.csv2": NAMED.to_csv(sep=";", decimal=","),
    "decimal commas alone": NAMED.to_csv(sep=";", decimal=",", index=False, header=False),
    "tabs": NAMED.to_csv(sep="\t"),
    "aligned": "# made by savetxt\n" + "".join("".join(f"{x:28.18e}" for x in row) + "\n" for row in X),
    "mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac": NAMED.to_csv(lineterminator="\r"),
    "quoted": NAMED.to_csv(index=False, quoting=1),
    "spaces": "\n" + PLAIN.replace(",", " , ") + "\n\n",
    "padded": "sep=,\n" + NAMED.to_csv(index=False).replace("\n", ",\n") + ",,,,\n",
    "Windows code page": NAMED.to_csv().encode("cp1252"),
}


def read(tmp_path, content, most=1000):
    (tmp_path / "X.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "X.csv", most)


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_numbers(tmp_path, way):
    np.testing.assert_allclose(read(tmp_path, SAVED[way]).values, X, rtol=1e-12, strict=True)


def test_names_single_columns_and_dummies(tmp_path):
    assert read(tmp_path, SAVED["index"]).names == list(NAMED)
    for text in ("y\n1.5\n2\n", "1.5\n2\n\n", ",y\n0,1.5\n1,2\n"):
        assert read(tmp_path, text).values.tolist() == [[1.5], [2]]
    assert read(tmp_path, "True,2.5\nFalse,1\n").values.tolist() == [[1, 2.5], [0, 1]]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n5,2\n3,\n4,1\n", "missing value in row 2 of the data, column 'b'"),
        ("a,b\n5,\n3,\n", "missing value"),
        ("NA,2\n3,4\n", "missing value in row 1"),
        (",2.5\n3,4\n", "missing value in row 1"),
        ("y\n1\n\n2\n", "missing value in row 2"),
        ("5,2\n3,inf\n", "infinite"),
        ("5,2,1\n3,high,2\n", "text 'high' in row 2 of the data, column 2"),
        ("5,high,1\n3,2,2\n", "text 'high' in row 1"),
        ("5,high\n3,2\n", "text 'high' in row 1"),
        ("a,b\n#DIV/0!,2\n3,4\n", "text '#DIV/0!' in row 1"),
        ("a;b\n1,5;1.234\n2,5;5.678\n", "text '1.234'"),
        ("sex,x\nm,1\nf,2\nm,3\n", "text 'm'"),
        ("5,2\n3,4,5\n", "Expected 2 fields"),
        ("a,b\n5,2,3,4\n", "header has 2 names"),
        ("1,0.5\n2,0.1\n3,0.7\n", "index column"),
        ("0,1,2\n2,2,0\n1,0,0\n", "may be a header"),
        (PLAIN.encode("utf-16"), "UTF-16"),
        ("5,2\n" * 501, "limit is 1,000 numbers"),
    ],
)
def test_what_cannot_be_read_names_the_cause(tmp_path, content, says):
    with pytest.raises(UsageError, match=says):
        read(tmp_path, content)


def test_npy_is_read_but_never_unpickled(tmp_path):
    path = tmp_path / "X.npy"
    np.save(path, np.asfortranarray(X))
    assert np.array_equal(read_table(path, 28).values, X)
    for array, says in ((X.astype(object), "not an array of numbers"), (X * np.nan, "missing"), (np.ones(29), "limit")):
        np.save(path, array)
        with pytest.raises(UsageError, match=says):
            read_table(path, 28)
    with pytest.raises(UsageError, match="No such file"):
        read_table(tmp_path / "absent.csv", 28)

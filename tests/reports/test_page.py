import json
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

from lowsnr.cli.main import main
from lowsnr.cli.reports import figures, page, plots
from lowsnr.cli.reports.stored import completed

RATE = {"sizes": [16, 64, 256], "distances": [0.1, 0.025, 0.001], "errors": [0.01, 0.001, 0.002], "stated_slope": -0.5}


def least(*changes):
    """A document with only the keys that every stored file has."""
    result = {"check": "a.b", "claim": "theorem-3.4a", "role": "statement", "expected": "holds", "verdict": "holds"}
    return {"format": 1, "seed": 7, "results": [result | {"evidence": {}} | change for change in changes]}


def drawn(plot):
    axes = Figure().add_subplot()
    return axes, {label: handle for handle, label in plot.draw(axes)}


@pytest.mark.parametrize(
    ("verdicts", "headline"),
    [
        (["holds", "skipped"], "PASSED"),
        (["inconclusive", "refuted"], "FAILED"),
        (["error"], "FAILED"),
        (["holds", "inconclusive"], "INCONCLUSIVE"),
        (["skipped"], "NOTHING WAS CHECKED"),
        ([], "NOTHING WAS CHECKED"),
    ],
)
def test_the_headline_is_the_exit_status(report, verdicts, headline):
    text = report(least(*({"verdict": verdict} for verdict in verdicts))).read_text(encoding="utf-8")
    assert f"<h1>{headline}</h1>" in text
    assert "<dt>seed</dt><dd>7</dd>" in text


def test_a_rate_is_drawn_with_its_errors_stated_rate_control_and_floor():
    evidence = RATE | {"measure": "KS distance"}
    control = {"check": "a.c", "role": "control", "evidence": evidence | {"distances": [0.2] * 3}}
    [plot] = figures.of_verify(completed(least({"evidence": evidence}, control)))["rates"]
    axes, legend = drawn(plot)
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert legend["b"].get_ydata() == pytest.approx([0.1, 0.025, 0.003])  # The last is only an upper bound.
    assert legend["control: c"].get_ydata() == pytest.approx([0.2] * 3)
    assert np.ravel(axes.collections[0].get_segments()) == pytest.approx([16, 0.09, 16, 0.11, 64, 0.024, 64, 0.026])
    heights = {line.get_linestyle(): line.get_ydata() for line in axes.lines}
    assert heights["--"] == pytest.approx([0.1, 0.05, 0.025])
    assert heights[":"] == pytest.approx([0.0087] * 2)


def test_only_a_ks_distance_has_a_sampling_floor():
    [plot] = figures.of_verify(completed(least({"evidence": RATE})))["rates"]
    assert ":" not in [line.get_linestyle() for line in drawn(plot)[0].lines]


def test_every_curve_is_drawn_however_many_there_are():
    document = least(*({"check": f"a.{index}", "evidence": RATE} for index in range(2 * plots.MAX_CURVES + 1)))
    labels = [label for plot in figures.of_verify(completed(document))["rates"] for label in drawn(plot)[1]]
    assert sorted(int(label) for label in labels if label.isdigit()) == list(range(2 * plots.MAX_CURVES + 1))


def test_a_coverage_sweep_is_drawn_against_the_eigenvalue(stored):
    document = stored("sweep")
    [plot] = figures.of_sweep(document)["coverage"]
    axes, legend = drawn(plot)
    means = [series["largest"]["means"] for series in document["series"] if "coverage" in series["largest"]["means"]]
    limit = legend["the mean-field interval, in the limit"]
    assert list(limit.get_xdata()) == [-0.5, 0.5]
    assert list(limit.get_ydata()) == [each["limit_naive_coverage"] for each in means]
    assert list(axes.containers[0][0].get_ydata()) == [each["coverage"] for each in means]


def test_a_long_sweep_says_what_the_page_leaves_out(stored, report, monkeypatch):
    monkeypatch.setattr(page, "MAX_ROWS", 1)
    monkeypatch.setattr(page, "MAX_PLOTS", 1)
    text = report(stored("sweep")).read_text(encoding="utf-8")
    assert "series.csv has 1 more" in text
    assert "the first 1 of 2 plots" in text


@pytest.mark.parametrize(
    "change",
    [{"distances": [0, 0, 0], "errors": [0, 0, 0]}, {"distances": ["nan", "inf", 1]}, {"sizes": [1]}, {"errors": "?"}],
)
def test_evidence_that_cannot_be_plotted_is_still_listed(report, change):
    text = report(least({"evidence": RATE | change})).read_text(encoding="utf-8")
    assert "<svg" not in text
    assert "<dt>stated slope</dt>" in text


def test_the_first_plot_is_a_valid_reproducible_file_whose_labels_are_text(report):
    document = least({"check": "a.$\\frac$ <b>&\x00中 1.2345", "evidence": RATE})
    first = report(document, "svg").read_bytes()
    assert "$\\frac$ <b>& 中 1.2345" in "".join(ElementTree.fromstring(first).itertext())
    assert report(document, "svg").read_bytes() == first


@pytest.mark.parametrize(("name", "start"), [("figure.pdf", b"%PDF"), ("figure.PNG", b"\x89PNG"), ("figure", b"<svg")])
def test_a_plot_has_the_format_that_its_name_says(tmp_path, name, start):
    (tmp_path / "run.json").write_text(json.dumps(least({"evidence": RATE})))
    assert main(["report", str(tmp_path / "run.json"), "--svg", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_saved_by_windows_give_the_same_page(tmp_path, report, encoding):
    (tmp_path / "saved.json").write_text(json.dumps(least({}), indent=1), encoding=encoding, newline="\r\n")
    assert main(["report", str(tmp_path / "saved.json"), "--html", str(tmp_path / "saved.html")]) == 0
    assert (tmp_path / "saved.html").read_bytes() == report(least({})).read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("p,distance\n", "is not the results"),
        ("[1]", "no format number"),
        ('{"format": 2, "results": []}', "has format 2"),
        ('{"format": 1}', "no list of results"),
        ('{"format": 1, "results": [{"check": "a"}]}', "result 1 has no proper claim"),
        ('{"format": 1, "series": [1]}', "is not as lowsnr stores results"),
    ],
)
def test_a_file_that_is_not_results_is_refused(tmp_path, capsys, content, message):
    (tmp_path / "file").write_text(content)
    assert main(["report", str(tmp_path / "file"), "--html", str(tmp_path / "page.html")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "page.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run.json --html run.json", "holds the results"),
        ("run.json --svg plot.svg", "no rate or coverage"),
        ("run.json --html page.html --svg plot.jpg", ".svg, .pdf or .png"),
        ("run.json --html page.pdf", "the page is HTML"),
        ("run.json", "--html FILE"),
        (". --html page.html", "run the sweep again"),
    ],
)
def test_a_request_that_cannot_be_met_loses_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps(least({})))
    assert main(["report", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()} == {"run.json": least({})}

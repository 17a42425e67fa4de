import pickle
import sys

from jaxrules import text


def test_a_report_is_aligned_text_and_escaped_html():
    report = text.Report("a <b>", text.Grid(["name", "n"], [["<i>", "10"]], left=[0]))
    assert report == repr(report) == "a <b>\n\nname   n\n<i>   10"
    page = report._repr_html_()
    assert "<b>" not in page
    assert "<i>" not in page
    assert '<td style="text-align: left">&lt;i&gt;</td>' in page
    assert pickle.loads(pickle.dumps(report))._repr_html_() == page


def test_a_long_table_is_abridged_to_its_ends_or_its_important_rows():
    def shown(count, **options):
        table = text.Grid(["n"], ([str(n)] for n in range(count)), **options)
        return [line.strip() for line in text.Report(table).abridged().splitlines()[1:]]

    assert shown(30) == list(map(str, range(30)))
    assert shown(100) == [*map(str, range(10)), "(80 more)", *map(str, range(90, 100))]
    assert shown(40, importance=[0, 1] * 20) == [*map(str, range(1, 40, 2)), "(20 more)"]


def test_progress_is_quiet_without_a_standard_error_stream(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    with text.progress(2, "step") as bar:
        bar.update()
    assert bar.disable

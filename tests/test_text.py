import pickle

from jaxrules import text


def test_a_report_is_aligned_text_and_escaped_html():
    report = text.Report("a <b>", text.Table(["name", "n"], [["<i>", "10"]], left=[0]))
    assert report == repr(report) == "a <b>\n\nname   n\n<i>   10"
    page = report._repr_html_()
    assert "<b>" not in page
    assert "<i>" not in page
    assert '<td style="text-align: left">&lt;i&gt;</td>' in page
    assert pickle.loads(pickle.dumps(report))._repr_html_() == page

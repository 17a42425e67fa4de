import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _figures_render_and_settings_stay():
    before = dict(matplotlib.rcParams)
    yield
    try:
        for number in pyplot.get_fignums():
            pyplot.figure(number).draw_without_rendering()
    finally:
        pyplot.close("all")
    assert dict(matplotlib.rcParams) == before

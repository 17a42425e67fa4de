"""Runs the notebooks from top to bottom, two at a time, and fails if any cell does."""

import argparse
import base64
import io
import pathlib
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from PIL import Image

ROOT = pathlib.Path(__file__).resolve().parents[1]
FIGURES = ROOT / "docs" / "figures"
SECONDS_FOR_A_CELL = 300
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=pathlib.Path, help="default: all in notebooks/")
    parser.add_argument("--store", action="store_true", help="rewrite them with their outputs")
    options = parser.parse_args()
    paths = options.paths or sorted(ROOT.glob("notebooks/*.ipynb"))
    with ThreadPoolExecutor(2) as pool:
        passed = list(pool.map(lambda path: run(path, options.store), paths))
    return 0 if all(passed) else 1


def run(path: pathlib.Path, store: bool) -> bool:
    started = time.perf_counter()
    try:
        notebook = execute(path)
        if store:
            tidy(notebook)
            nbformat.write(notebook, path)
            export_figures(notebook)
    except (CellExecutionError, CellTimeoutError, DeadKernelError, OSError, ValueError) as error:
        print(f"{path.name} FAILED\n{error}", file=sys.stderr)
        return False
    print(f"{path.name} ran in {time.perf_counter() - started:.0f} s", flush=True)
    return True


def execute(path: pathlib.Path) -> NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        # With no directory of kernels to search, "python3" is this interpreter. Sockets in the
        # scratch directory keep two kernels from picking one port.
        kernel = AsyncKernelManager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            transport="ipc",
            ip=f"{scratch}/kernel",
        )
        client = NotebookClient(
            notebook, kernel, timeout=SECONDS_FOR_A_CELL, record_timing=False, coalesce_streams=True
        )
        return client.execute(cwd=scratch, cleanup_kc=True)


def tidy(notebook: NotebookNode) -> None:
    """Shrinks the images, and leaves nothing that tells when or where the notebook ran."""
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in list(cell.get("outputs", ())):
            if output.get("name") == "stderr":  # Warnings name their source files.
                print(f"Left out of the stored notebook:\n{output.text}", file=sys.stderr)
                cell.outputs.remove(output)
            elif "image/png" in output.get("data", ()):
                output.data["image/png"] = with_palette(output.data["image/png"])
    stored = nbformat.writes(notebook)
    for place in (ROOT, sys.prefix, tempfile.gettempdir()):
        if f"{place}/" in stored:
            raise ValueError(f"An output shows the path {place}.")


def with_palette(png: str) -> str:
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    smaller = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(smaller, "PNG", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def export_figures(notebook: NotebookNode) -> None:
    """The image of a cell with the tag `figure:NAME` becomes docs/figures/NAME.png."""
    for cell in notebook.cells:
        for tag in cell.metadata.get("tags", ()):
            if tag.startswith("figure:"):
                (image,) = (out for out in cell.outputs if "image/png" in out.get("data", ()))
                target = FIGURES / f"{tag.removeprefix('figure:')}.png"
                target.write_bytes(base64.b64decode(image.data["image/png"]))


if __name__ == "__main__":
    sys.exit(main())

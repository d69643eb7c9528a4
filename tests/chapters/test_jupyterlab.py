"""A reader's path: copy the notebooks out, open one in JupyterLab, run it and move a slider."""

import json
import os
import secrets
import subprocess
import sys
import time

import pytest

from mmcd import book

TIMEOUT_MS = 240_000  # a first run compiles
RECORD_STATUSES = """panel => {
    window.statuses = new Set();
    const record = () => window.statuses.add(panel.lastElementChild.innerText.trim());
    new MutationObserver(record).observe(panel, {subtree: true, childList: true});
}"""


@pytest.fixture
def lab_url(browser, tmp_path):
    """Start a server with an isolated configuration, and yield a URL template for notebooks."""
    book.copy_notebooks(root := tmp_path / "notebooks")
    directory_names = "RUNTIME_DIR", "CONFIG_DIR", "DATA_DIR"
    environment = {f"JUPYTER_{name}": str(tmp_path / name) for name in directory_names}
    environment["JUPYTER_TOKEN"] = token = secrets.token_hex()
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=root, env=os.environ | environment) as server:
        try:
            while not list(tmp_path.glob("RUNTIME_DIR/jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            server_info = json.loads(
                next(tmp_path.glob("RUNTIME_DIR/jpserver-*.json")).read_bytes()
            )
            yield f"{server_info['url']}lab/tree/{{}}.ipynb?token={token}"
        finally:
            server.terminate()


def test_the_explorer_redraws_in_jupyterlab(browser, lab_url):
    page = browser.new_page(viewport={"width": 1300, "height": 1100})
    page.set_default_timeout(TIMEOUT_MS)
    page.goto(lab_url.format("integration"))
    # The toolbar's indicator reads idle before a kernel is attached; the status bar does not.
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    page.locator(".lm-MenuBar-item", has_text="Run").click()
    page.locator(".lm-Menu-item[data-command='runmenu:run-all']").click()
    output = page.locator(".mmcd-live")
    output.get_by_text("K = 15:").wait_for()
    images = {output.locator("img").get_attribute("src")}
    page.locator(".noUi-handle").first.press("ArrowRight")
    output.get_by_text("K = 16:").wait_for()
    images.add(output.locator("img").get_attribute("src"))
    page.locator(".widget-dropdown select").nth(1).select_option(label="NEMO")
    output.get_by_text("NEMO and Leiden").wait_for()
    images.add(output.locator("img").get_attribute("src"))
    assert len(images) == 3
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()

    page.evaluate(RECORD_STATUSES, output.element_handle())
    for _ in range(8):
        page.locator(".noUi-handle").first.press("ArrowRight")
    output.get_by_text("K = 24:").wait_for()
    statuses = page.evaluate("[...window.statuses]")
    assert "Working…" in statuses

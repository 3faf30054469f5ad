import gzip
import hashlib
import io
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image

from fundus_core.datasets.download import DOWNLOADS
from fundus_core.datasets.registry import SEGMENTATION


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A small STARE on a loopback server: its folder, and the paths that were asked for."""
    site, asked, picture = tmp_path / "site", [], io.BytesIO()
    Image.fromarray(np.eye(8, dtype=np.uint8)).save(picture, "PPM")
    for archive, suffix in [("stare-images", ""), ("labels-ah", ".ah"), ("labels-vk", ".vk")]:
        (site / archive).mkdir(parents=True)
        for number in (1, 2, 162):
            (site / archive / f"im{number:04}{suffix}.ppm.gz").write_bytes(gzip.compress(picture.getvalue()))
        shutil.make_archive(site / archive, "tar", site / archive)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        archives = {
            name: (f"http://127.0.0.1:{server.server_port}/{name}", None) for name in DOWNLOADS["stare"].archives
        }
        monkeypatch.setitem(DOWNLOADS, "stare", replace(DOWNLOADS["stare"], archives=archives))
        monkeypatch.setitem(SEGMENTATION, "stare", replace(SEGMENTATION["stare"], images=3))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield site, asked
        server.shutdown()


def test_a_broken_download_goes_on_where_it_stopped(tmp_path, fundus, publisher):
    site, asked = publisher
    hidden = (site / "labels-vk.tar").rename(site / "hidden")
    status, _, said = fundus("download", "stare", "--data", tmp_path / "data")
    assert status == 1 and "could not be downloaded" in said
    assert not (tmp_path / "data/STARE").exists()
    hidden.rename(site / "labels-vk.tar")
    for _ in range(2):
        assert fundus("download", "stare", "--data", tmp_path / "data")[0] == 0
    assert asked == ["/stare-images.tar", "/labels-ah.tar", "/labels-vk.tar", "/labels-vk.tar"]
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["STARE"]


@pytest.mark.parametrize("fault", ["a web page", "a damaged image", "a missing image", "a wrong checksum"])
def test_a_bad_download_is_not_kept(tmp_path, fundus, publisher, fault):
    site, _ = publisher
    image = site / "stare-images/im0002.ppm.gz"
    if fault == "a web page":
        (site / "labels-ah.tar").write_text("<html>Please log in</html>")
    elif fault == "a wrong checksum":
        archives = DOWNLOADS["stare"].archives
        archives["labels-ah.tar"] = archives["labels-ah.tar"][0], f"sha256:{hashlib.sha256(b'other').hexdigest()}"
    else:
        image.unlink() if fault == "a missing image" else image.write_text("damaged")
        shutil.make_archive(site / "stare-images", "tar", site / "stare-images")
    status, _, said = fundus("download", "stare", "--data", tmp_path / "data")
    assert status == 1 and f"/labels-vk.tar in a browser and unpack it into {tmp_path / 'data/STARE'}" in said
    assert not (tmp_path / "data/STARE").exists()


def test_a_set_that_needs_an_account_says_where_it_goes(tmp_path, fundus):
    status, _, said = fundus("download", "drive", "--data", tmp_path)
    assert status == 2 and "drive.grand-challenge.org" in said and str(tmp_path / "DRIVE") in said

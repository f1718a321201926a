import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from data_prep import download
from data_prep.known_sets import PATIENT_IDS
from ldct_core.errors import InputError


@pytest.fixture(scope="module")
def client():
    pytest.importorskip("idc_index")
    return download.open_index()


@pytest.mark.parametrize(("anatomy", "slices", "gigabytes"), [("chest", 17_313, 18.2), ("abdomen", 8_159, 8.6)])
def test_selection_from_the_real_index(client, anatomy, slices, gigabytes):
    wanted = download.select(client, anatomy)
    assert len(wanted) == 100
    assert [sum(one.slices for one in wanted if one.dose == dose) for dose in ("low", "full")] == [slices] * 2
    assert round(sum(one.megabytes for one in wanted) / 1000, 1) == gigabytes


def test_fewer_patients_keep_a_published_test_patient(client):
    patients = {one.patient for one in download.select(client, "chest", 3)}
    assert len(patients) == 3 and "C121" in patients


class Bucket(BaseHTTPRequestHandler):
    """As much of S3 as s5cmd needs. Every series has three files, of which the server's `broken` ones fail."""

    def do_HEAD(self):
        self.reply(b"")

    def do_GET(self):
        url = urlsplit(self.path)
        if "prefix" in (query := parse_qs(url.query)):
            entry = "<Contents><Key>{}{}.dcm</Key><Size>4</Size>"
            entry += "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
            listing = "".join(entry.format(query["prefix"][0], number) for number in range(3))
            self.reply(f"<ListBucketResult><IsTruncated>false</IsTruncated>{listing}</ListBucketResult>".encode())
        elif url.path.endswith(self.server.broken):
            self.reply(b"", 404)
        else:
            self.server.sent.append(url.path)
            self.reply(b"DICM")

    def reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def test_transfer_from_a_local_stand_in_resumes(client, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.broken, server.sent = ("2.dcm",), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr("idc_index.index.aws_endpoint_url", f"http://127.0.0.1:{server.server_port}")
        for name, value in (
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("NO_PROXY", "127.0.0.1"),
        ):
            monkeypatch.setenv(name, value)
        wanted = [replace(one, slices=3) for one in download.select(client, "chest", 2)[:2]]
        monkeypatch.setattr(client, "index", client.index[client.index.PatientID == wanted[0].patient])  # for speed
        with pytest.raises(InputError, match="2 of 3 slices"):
            download.fetch(client, wanted, tmp_path)
        assert not list(tmp_path.glob("C*/*/*"))
        server.broken = ()
        download.fetch(client, wanted, tmp_path)
        download.fetch(client, wanted, tmp_path)
        server.shutdown()
    assert len(list(tmp_path.glob("C*/*/*.dcm"))) == len(server.sent) == 6


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_zips_as_they_come(tmp_path, capsys):
    (tmp_path / "3mm B30.zip").write_bytes(zipped({"3mm B30/full_3mm.zip": zipped({"L067/a.IMA": "x"})}))
    arguments = ["--zips", str(tmp_path), "--out", str(tmp_path / "data")]
    assert download.main(arguments) == 0
    assert [path.read_text() for path in tmp_path.rglob("L067/a.IMA")] == ["x"]
    for content, cause in ((zipped({"../../a": "x"}), "outside"), (zipped({"a": "x"})[:40], "whole")):
        (tmp_path / "3mm B30.zip").write_bytes(content)
        assert download.main(arguments) == 2 and cause in capsys.readouterr().err


@pytest.mark.parametrize("anatomy", ["chest", "abdomen"])
def test_the_known_patients_are_those_of_the_real_index(client, anatomy):
    assert {one.patient for one in download.select(client, anatomy)} == PATIENT_IDS[f"tcia-{anatomy}"]

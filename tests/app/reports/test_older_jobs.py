"""`before_reports.db.gz` is the database that the last Credence without reports left, after it ran
each endpoint's example as a job, and then a fit of an upload."""

import gzip
from pathlib import Path

from app.main import create_app
from app.settings import Settings
from tests.app.reports.pages import AS_HTML, Page


def test_jobs_and_datasets_from_before_reports_have_them(serve, tmp_path):
    stored = Path(__file__).with_name("before_reports.db.gz")
    (tmp_path / "credence.db").write_bytes(gzip.decompress(stored.read_bytes()))
    with serve(create_app(Settings(workers=1, job_workers=0, data_dir=tmp_path))) as client:
        jobs, pages = client.get("/v1/jobs").json()["jobs"], {}
        for job in jobs:
            response = client.get(f"/v1/jobs/{job['id']}", headers=AS_HTML)
            assert response.status_code == 200, job["endpoint"]
            pages[job["endpoint"]] = Page(response.text)
        assert (len(jobs), len(pages)) == (15, 14)
        assert pages["/v1/compare"].conclusion.startswith("'root' predicts best.")
        assert pages["/v1/compare"].plots == {"Prediction: LOO", "Evidence: Free energy"}
        assert pages["/v1/posterior"].plots == {"Intervals"}

        (dataset,) = client.get("/v1/datasets").json()["datasets"]
        request = {"model": {"formula": "y ~ x"}, "dataset": dataset["id"]}
        page = Page(client.post("/v1/mle", json=request, headers=AS_HTML).text)
        assert page.table("Parameters")["x"]["Estimate"] == "2.040"
        assert (dataset["source"], "< dataset-file" in page.command) == (None, True)

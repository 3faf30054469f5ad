import pytest

from fundus_core.parallel import workers_for


@pytest.mark.parametrize(
    ("cores", "gigabytes", "limit", "workers"),
    [(16, 64, "max", 16), (16, 8, "max", 8), (64, 256, "3000000000", 3), (2, 0.5, "9223372036854771712", 1)],
)
def test_workers_fit_the_cores_and_the_memory(tmp_path, cores, gigabytes, limit, workers):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    assert workers_for(cores, int(gigabytes * 1e9), [tmp_path / "memory.max", tmp_path / "absent"]) == workers

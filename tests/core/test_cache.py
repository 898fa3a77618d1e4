import os

from leadline.core import cache


def test_the_cache_has_a_limit_and_can_be_cleared(monkeypatch, command):
    cache.keep("old", "x" * 5000)
    os.utime(cache.cache_folder("work") / "old", (0, 0))
    cache.keep("new", "x" * 5000)
    monkeypatch.setenv("LEADLINE_CACHE_GB", str(8000 / 2**30))
    cache.trim()
    assert cache.recall("old") is None and cache.recall("new")
    assert command("cache", "clear")[0] == 0 and cache.recall("new") is None


def test_the_cache_keeps_to_its_limit_while_a_job_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("LEADLINE_CACHE", str(tmp_path))
    monkeypatch.setenv("LEADLINE_CACHE_GB", str(20_000 / 2**30))
    for number in range(12):
        cache.keep(str(number), "x" * 5000)
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "work").iterdir()) <= 20_000

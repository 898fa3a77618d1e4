import os
from pathlib import Path

import pytest
from trips import trip, write

import leadline

pytestmark = pytest.mark.usefixtures("here")


def paths(data):
    return [file["path"] for file in leadline.inspect(data).files]


def test_links_are_followed_and_each_file_is_read_once():
    write("logs/a.csv", trip(0)), write("elsewhere/b.csv", trip(1))
    for name, target in (("more", "../elsewhere"), ("round", "."), ("same.csv", "a.csv")):
        Path("logs", name).symlink_to(target)
    assert paths("logs") == ["logs/a.csv", "logs/more/b.csv"]


def test_a_locked_folder_and_a_dead_link_are_named(monkeypatch, command):
    write("logs/a.csv", trip(0)), write("logs/locked/b.csv", trip(1))
    Path("logs/gone.csv").symlink_to("nowhere")
    scan = os.scandir

    def refusing(path):  # root may open any folder, so the refusal is acted out
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scan(path)

    monkeypatch.setattr(os, "scandir", refusing)
    status, _, errors = command("inspect", "logs")
    assert status == 3 and "logs/locked" in errors and "logs/gone.csv" in errors
    assert command("inspect", "logs/locked")[0] == 2


def test_predictions_and_flags_in_a_folder_of_logs_are_passed_over(trip_result):
    write("logs/a.csv", trip(0))
    write("logs/p.csv", trip_result.model.predict("logs"))
    write("logs/f.csv", leadline.clean(trip(0)).flags)
    assert paths("logs") == ["logs/a.csv"] and paths("logs/p.csv") == ["logs/p.csv"]

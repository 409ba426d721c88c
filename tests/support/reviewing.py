"""A review's server as a user starts it, and the requests that its page makes."""

import re
from contextlib import contextmanager
from pathlib import Path

from signdet.reviewing.folder import ReviewedFolder
from signdet.reviewing.server import create_app
from tests.support.running import rows_of, start


@contextmanager
def serving(folder="out", port=0):
    """Yields the address. The server is killed at the end, and so can save nothing more."""
    process = start("review", folder, "--no-browser", "--port", port)
    try:
        addresses = (re.search(r"http://\S+", line) for line in process.stdout)
        yield next(filter(None, addresses))[0]
    finally:
        process.kill()
        process.communicate()


class Reviewer:
    """In this process. A lane is named as on the page: `talk`, or `call, person 2`."""

    def __init__(self, folder="out"):
        self.client = create_app(ReviewedFolder(Path(folder))).test_client()

    def lane(self, name):
        lanes = self.client.get("/state").json["lanes"]
        (lane,) = (one for one in lanes if f"{one['name']}, {one['person']}".strip(", ") == name)
        return lane

    def asks(self, lane, name, **details):
        shown = self.lane(lane)
        action = {"lane": shown["key"], "stamp": shown["stamp"], "name": name, **details}
        return self.client.post("/actions", json=action)

    def __call__(self, lane, name, **details):
        answer = self.asks(lane, name, **details)
        assert answer.status_code == 200 and not answer.json["warning"], answer.text
        return answer.json["number"]


def spans_in(folder="out"):
    rows = rows_of(f"{folder}/spans.csv")
    return [(float(row["start"]), float(row["end"]), row["decision"]) for row in rows]


def labels_in(folder="out"):
    rows = rows_of(f"{folder}/corpus/labels.csv")
    return [
        (row["recording"], float(row["start"]), float(row["end"]), row["label"]) for row in rows
    ]

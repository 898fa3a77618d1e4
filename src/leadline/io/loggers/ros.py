"""ROS 1 and ROS 2 bags, and MCAP files of ROS messages."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from leadline.io.loggers.topics import (
    MOST_ELEMENTS,
    PIECE_MESSAGES,
    Decoded,
    FileRequest,
    MessageBuffer,
)

# These are skipped without being decoded.
_BULKY = {
    *("Image", "CompressedImage", "CameraInfo", "PointCloud", "PointCloud2", "LaserScan", "Path"),
    *("OccupancyGrid", "TFMessage", "tfMessage", "Log", "MarkerArray", "ParameterEvent", "Clock"),
}
_NO_READINGS = ("header", "stamp", "layout", "__msgtype__")


def decode(request: FileRequest) -> Iterator[Decoded]:
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    buffer = MessageBuffer()
    skipped = buffer.decoded.skipped
    with AnyReader([request.path], default_typestore=get_typestore(Stores.LATEST)) as reader:
        chosen = []
        for connection in reader.connections:
            topic, kind = connection.topic.lstrip("/"), connection.msgtype
            if kind.rpartition("/")[2] in _BULKY:
                skipped["images, point clouds, transforms and the like"][topic] += (
                    connection.msgcount
                )
            elif kind not in reader.typestore.types:
                skipped["topics whose type the bag does not define"][topic] += connection.msgcount
            elif first := next(reader.messages([connection]), None):
                numbers = _numbers(reader.deserialize(first[2], kind), topic, {})
                if not numbers:
                    skipped["topics without numbers"][topic] += connection.msgcount
                elif any(map(request.wanted, numbers)):
                    chosen.append(connection)
        for connection, nanoseconds, data in reader.messages(chosen) if chosen else ():
            topic = connection.topic.lstrip("/")
            numbers = _numbers(reader.deserialize(data, connection.msgtype), topic, {})
            if request.wanted.patterns:
                numbers = {name: own for name, own in numbers.items() if request.wanted(name)}
            buffer.add(topic, nanoseconds / 1e9, numbers)
            if buffer.count == PIECE_MESSAGES:
                yield buffer.piece()
    yield buffer.piece()


def _numbers(message: Any, path: str, found: dict[str, float]) -> dict[str, float]:
    """Each number in a message, by its path. Constants are in capitals, and are left out."""
    for field, value in vars(message).items():
        if field in _NO_READINGS or field.isupper() or field.endswith("covariance"):
            continue
        if isinstance(value, int | float):
            found[f"{path}.{field}"] = value
        elif isinstance(value, np.ndarray):
            # A joint state names its elements.
            labels = getattr(message, "name", None)
            named = isinstance(labels, list) and len(labels) == len(value)
            for place, own in enumerate(value.tolist() if len(value) <= MOST_ELEMENTS else ()):
                found[f"{path}.{field}[{labels[place] if labels and named else place}]"] = own
        elif hasattr(value, "__msgtype__"):
            _numbers(value, f"{path}.{field}", found)
    return found

"""The logs of autopilots: PX4's ULog and ArduPilot's DataFlash."""

from collections.abc import Iterator

from leadline.io.loggers.topics import PIECE_MESSAGES, Decoded, FileRequest, Gathered, Topic

# ArduPilot's messages that describe the log or the vehicle's settings.
_NO_READINGS = {"FMT", "FMTU", "UNIT", "MULT", "PARM", "MSG", "FILE", "VER", "CMD", "ISBD", "ISBH"}
_CLOCKS = {"TimeUS": 1e-6, "TimeMS": 1e-3}


def px4(request: FileRequest) -> Iterator[Decoded]:
    from pyulog import ULog

    decoded = Decoded(timebase="elapsed")
    with request.path.open("rb") as file:
        datasets = ULog(file).data_list
    for dataset in datasets:
        topic = dataset.name + f"_{dataset.multi_id}" * bool(dataset.multi_id)
        # A topic that was never published has the time zero.
        timed = dataset.data["timestamp"] > 0
        channels = {
            f"{topic}.{field}": values[timed].astype(float)
            for field, values in dataset.data.items()
            if not field.startswith(("timestamp", "_padding"))
            and request.wanted(f"{topic}.{field}")
        }
        decoded.topics[topic] = Topic(dataset.data["timestamp"][timed] / 1e6, channels)
    yield decoded


def ardupilot(request: FileRequest) -> Iterator[Decoded]:
    from pymavlink import DFReader

    with request.path.open("rb") as file:
        is_text = file.read(3) == b"FMT"
    kind = DFReader.DFReader_text if is_text else DFReader.DFReader_binary
    gathered, reader = Gathered(), kind(str(request.path), zero_time_base=True)
    fields: dict[str, list[tuple[str, str]]] = {}
    try:
        while (message := reader.recv_msg()) is not None:
            layout = message.fmt
            clock = next((name for name in _CLOCKS if name in layout.colhash), None)
            if layout.name in _NO_READINGS or clock is None:
                gathered.decoded.skipped["messages without readings"][layout.name] += 1
                continue
            instance = layout.instance_field and getattr(message, layout.instance_field)
            topic = layout.name + f"_{instance}" * bool(instance)
            if topic not in fields:
                fields[topic] = [
                    (field, f"{topic}.{field}")
                    for field in layout.columns
                    if field not in (clock, layout.instance_field)
                    and isinstance(getattr(message, field), int | float)
                    and request.wanted(f"{topic}.{field}")
                ]
                gathered.decoded.units |= {
                    name: layout.get_unit(own) for own, name in fields[topic]
                }
            values = {name: getattr(message, field) for field, name in fields[topic]}
            gathered.add(topic, getattr(message, clock) * _CLOCKS[clock], values)
            if gathered.count == PIECE_MESSAGES:
                yield gathered.piece()
    finally:
        reader.close()
    yield gathered.piece()

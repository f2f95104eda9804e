"""ROS 1 bags, and ROS 2 bags as a folder, an `.mcap` or a `.db3` file."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from footfall.events.arrays import Events
from footfall.events.errors import InputError, missing_extra, parsing
from footfall.events.formats.ros.messages import ARRAY_TYPES, PACKET_TYPES, Message, packet_events
from footfall.events.options import ReadOptions
from footfall.events.source import Reading, Source

try:
    from rosbags import rosbag1, rosbag2

    from footfall.events.formats.ros.salvage import is_cut, salvage
except ImportError:
    raise missing_extra("ros", "reading a ROS bag") from None


class _Bag:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.cut, self.ros2 = False, True
        if path.is_file():
            self.cut = is_cut(path)
            with path.open("rb") as stream:
                self.ros2 = stream.read(7) != b"#ROSBAG"

    def _reader(self) -> Any:
        return (rosbag2.Reader if self.ros2 else rosbag1.Reader)(self._path)

    def topics(self) -> dict[str, str]:
        """Each topic's type of message."""
        if self.cut:
            with self._path.open("rb") as stream:
                return {record.topic: record.kind for record in salvage(stream)}
        with self._reader() as reader:
            return {connection.topic: connection.msgtype for connection in reader.connections}

    def messages(self, topic: str, reading: Reading) -> Iterator[Message]:
        if self.cut:
            reading.damage.cut_short, total = True, self._path.stat().st_size
            with self._path.open("rb") as stream:
                for record in salvage(stream):
                    reading.progress = stream.tell() / total
                    if record.topic == topic and record.data and len(record.data) > 4:
                        yield Message(record.data, self.ros2)
            return
        with self._reader() as reader:
            connections = [link for link in reader.connections if link.topic == topic]
            total = max(sum(connection.msgcount for connection in connections), 1)
            for count, (_, _, data) in enumerate(reader.messages(connections)):
                reading.progress = min(count / total, 1.0)
                yield Message(data, self.ros2)


def open_ros(path: Path, options: ReadOptions) -> Source:
    with parsing("ROS bag"):
        bag = _Bag(path)
        kinds = bag.topics()
        topics = [topic for topic, kind in kinds.items() if kind in PACKET_TYPES + ARRAY_TYPES]
        if not topics:
            raise InputError(
                "it has no topic of event_camera_msgs/EventPacket or dvs_msgs/EventArray. "
                "Record the camera's events topic."
            )
        topic = options.pick_stream(sorted(topics))
        first = next(bag.messages(topic, Reading()), None)

    def blocks(reading: Reading) -> Iterator[Events]:
        messages = bag.messages(topic, reading)
        with parsing("ROS bag"):
            try:
                if kinds[topic] in PACKET_TYPES:
                    yield from packet_events(messages, reading.damage)
                else:
                    yield from (message.array() for message in messages)
            except struct.error:
                # The cut may fall among the last message's fields, before its events.
                if not bag.cut:
                    raise

    size = first.size if first and all(first.size) else None
    return Source(format="ros2" if bag.ros2 else "ros1", blocks=blocks, size=size)

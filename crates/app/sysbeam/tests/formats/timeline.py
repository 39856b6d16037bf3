"""Reads a trace with Perfetto's own schema, checks its rules, and prints each event as JSON."""

import json
import sys
from typing import Any

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent  # type: ignore


def value(annotation: Any) -> Any:
    if annotation.dict_entries:
        return {entry.name: value(entry) for entry in annotation.dict_entries}
    if annotation.array_values:
        return [value(item) for item in annotation.array_values]
    return getattr(annotation, annotation.WhichOneof("value"))


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        trace = Trace.FromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "a field is not in Perfetto's schema"

    tracks: dict[int, Any] = {}
    events = []
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert not track.parent_uuid or track.parent_uuid in tracks
            tracks[track.uuid] = track
        if packet.HasField("track_event"):
            events.append((packet.timestamp, packet.track_event, tracks[packet.track_event.track_uuid]))

    # Perfetto sorts by time, and keeps the file's order among equals.
    events.sort(key=lambda event: int(event[0]))
    shown = []
    open_slices: dict[int, dict[str, Any]] = {}
    for time, event, track in events:
        if event.type == TrackEvent.TYPE_SLICE_END:
            ended = open_slices.pop(track.uuid)
            ended["duration_ns"] = time - ended["time_ns"]
            continue
        line = {annotation.name: value(annotation) for annotation in event.debug_annotations}
        line.update(type=event.categories[0], name=event.name, time_ns=time)
        line.update(pid=track.thread.pid, tid=track.thread.tid, comm=track.thread.thread_name)
        line.update(starts=list(event.flow_ids), ends=list(event.terminating_flow_ids))
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            assert open_slices.setdefault(track.uuid, line) is line, "slices overlap"
        shown.append(line)
    assert not open_slices, "a slice does not end"
    json.dump(shown, sys.stdout)


main()

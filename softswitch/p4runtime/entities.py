"""P4Runtime's Write and Read of each kind of entity, on one pipeline."""

from collections.abc import Callable, Iterable
from typing import Any

from p4.v1 import p4runtime_pb2 as pb

from mrclab.softswitch.compiler.model import Array
from mrclab.softswitch.errors import EntryError, Refusal
from mrclab.softswitch.p4runtime import messages
from mrclab.softswitch.p4runtime.p4info import Schema, TableInfo, by_id, by_id_or_all
from mrclab.softswitch.runtime.entries import Entry, Match
from mrclab.softswitch.runtime.pipeline import Pipeline, check_index, pack_counter, pack_meter

INSERT, MODIFY, DELETE = pb.Update.INSERT, pb.Update.MODIFY, pb.Update.DELETE
NewEntity = Callable[[], pb.Entity]  # adds an empty entity to the response

_REPLICATION_IDS = {
    "multicast_group_entry": "multicast_group_id",
    "clone_session_entry": "session_id",
}


class Entities:
    def __init__(self, schema: Schema, pipeline: Pipeline) -> None:
        self.schema = schema
        self.pipeline = pipeline
        # What a controller stores with an entry for its own use.
        self._notes: dict[object, tuple[bytes, int]] = {}
        self._replication: dict[tuple[str, int], pb.PacketReplicationEngineEntry] = {}

    def write(self, operation: int, entity: pb.Entity) -> None:
        if operation not in (INSERT, MODIFY, DELETE):
            raise EntryError("an update's type must be INSERT, MODIFY or DELETE")
        kind = _kind(entity)
        if kind == "table_entry":
            self._write_table(operation, entity.table_entry)
        elif kind == "packet_replication_engine_entry":
            self._write_replication(operation, entity.packet_replication_engine_entry)
        else:
            modify = {
                "counter_entry": self._modify_counter,
                "meter_entry": self._modify_meter,
                "direct_counter_entry": self._modify_direct_counter,
                "direct_meter_entry": self._modify_direct_meter,
            }.get(kind)
            if modify is None:
                raise _unimplemented(kind)
            if operation != MODIFY:
                raise EntryError(f"a {kind} can only be modified")
            modify(getattr(entity, kind))

    def read(self, entity: pb.Entity, new: NewEntity) -> None:
        kind = _kind(entity)
        read = {
            "table_entry": self._read_tables,
            "counter_entry": self._read_counters,
            "meter_entry": self._read_meters,
            "direct_counter_entry": self._read_direct_counters,
            "direct_meter_entry": self._read_direct_meters,
            "packet_replication_engine_entry": self._read_replication,
        }.get(kind)
        if read is None:
            raise _unimplemented(kind)
        read(getattr(entity, kind), new)

    def adopt(self, earlier: "Entities") -> None:
        """Writes again what the control plane wrote under an earlier program."""
        state = pb.ReadResponse().entities
        for number, info in earlier.schema.tables.items():
            table = earlier.schema.program.model.tables[info.name]
            if not table.constant_entries:
                query = pb.TableEntry(table_id=number, counter_data={}, meter_config={})
                earlier._read_tables(query, state.add)
            if not table.constant_default:
                query = pb.TableEntry(table_id=number, is_default_action=True)
                earlier._read_tables(query, state.add)
        earlier._read_counters(pb.CounterEntry(), state.add)
        earlier._read_meters(pb.MeterEntry(), state.add)
        for entity in state:
            is_new = entity.HasField("table_entry") and not entity.table_entry.is_default_action
            self.write(INSERT if is_new else MODIFY, entity)
        for entry in earlier._replication.values():
            self._write_replication(INSERT, entry)

    def _write_table(self, operation: int, message: pb.TableEntry) -> None:
        table = by_id(self.schema.tables, message.table_id, "table")
        if message.is_default_action:
            self._write_default(operation, table, message)
            return
        match, priority = messages.decode_match(table, message), message.priority
        if operation == DELETE:
            self.pipeline.delete(table.name, match, priority)
            self._notes.pop(_note_key(table, match, priority), None)
            return
        if message.idle_timeout_ns:
            raise _unimplemented("idle_timeout_ns")
        counts = rates = None
        if message.HasField("counter_data"):
            _require(table, table.has_counter, "counter")
            pack_counter(counts := messages.decode_counts(message.counter_data))
        if message.HasField("meter_config"):
            _require(table, table.has_meter, "meter")
            pack_meter(rates := messages.decode_rates(message, "meter_config"))
        # All is checked by now, so that a refused update changes nothing.
        write = self.pipeline.insert if operation == INSERT else self.pipeline.modify
        write(table.name, match, *messages.decode_action(table, message), priority)
        if counts:
            self.pipeline.set_direct_counter(table.name, match, priority, counts)
        if table.has_meter:
            self.pipeline.set_direct_meter(table.name, match, priority, rates)
        self._keep_note(table, match, message)

    def _write_default(self, operation: int, table: TableInfo, message: pb.TableEntry) -> None:
        if operation != MODIFY or message.match or message.priority:
            raise EntryError("a default entry can only be modified, and has no match or priority")
        if message.HasField("counter_data") or message.HasField("meter_config"):
            raise _unimplemented("a counter or meter on a default entry")
        if message.HasField("action"):
            self.pipeline.set_default(table.name, *messages.decode_action(table, message))
        else:
            self.pipeline.reset_default(table.name)
        self._keep_note(table, {}, message)

    def _keep_note(self, table: TableInfo, match: Match, message: pb.TableEntry) -> None:
        note = message.metadata, message.controller_metadata
        if any(note):
            self._notes[_note_key(table, match, message.priority)] = note
        elif self._notes:
            self._notes.pop(_note_key(table, match, message.priority), None)

    def _selected(self, query: pb.TableEntry) -> Iterable[tuple[TableInfo, Entry]]:
        for table in by_id_or_all(self.schema.tables, query.table_id, "table").values():
            if query.is_default_action:
                yield table, self.pipeline.default(table.name)
            elif query.table_id and query.match:
                match = messages.decode_match(table, query)
                if entry := self.pipeline.entry(table.name, match, query.priority):
                    yield table, entry
            else:
                yield from ((table, entry) for entry in self.pipeline.entries(table.name))

    def _read_tables(self, query: pb.TableEntry, new: NewEntity) -> None:
        wants_counts = query.HasField("counter_data") and not query.is_default_action
        for table, entry in self._selected(query):
            message = new().table_entry
            messages.encode_key(table, entry, message)
            messages.encode_action(table, entry, message)
            if query.is_default_action:
                message.is_default_action = True
            if wants_counts and table.has_counter:
                messages.encode_counts((entry.packets, entry.bytes), message.counter_data)
            if query.HasField("meter_config"):
                messages.encode_rates(entry.meter, message.meter_config)
            if note := self._notes.get(_note_key(table, entry.match, entry.priority)):
                message.metadata, message.controller_metadata = note

    def _direct_table(self, key: pb.TableEntry, resource: str) -> TableInfo:
        table = by_id(self.schema.tables, key.table_id, "table")
        _require(table, table.has_counter if resource == "counter" else table.has_meter, resource)
        if key.is_default_action:
            raise _unimplemented("a counter or meter on a default entry")
        return table

    def _modify_direct_counter(self, message: pb.DirectCounterEntry) -> None:
        key = message.table_entry
        table = self._direct_table(key, "counter")
        match, counts = messages.decode_match(table, key), messages.decode_counts(message.data)
        self.pipeline.set_direct_counter(table.name, match, key.priority, counts)

    def _modify_direct_meter(self, message: pb.DirectMeterEntry) -> None:
        key = message.table_entry
        table = self._direct_table(key, "meter")
        match, rates = messages.decode_match(table, key), messages.decode_rates(message, "config")
        self.pipeline.set_direct_meter(table.name, match, key.priority, rates)

    def _selected_direct(self, key: pb.TableEntry, resource: str) -> list[tuple[TableInfo, Entry]]:
        if key.table_id or key.is_default_action:
            self._direct_table(key, resource)
        selected = list(self._selected(key))
        if key.match and not selected:
            raise EntryError("the table has no entry with this key", Refusal.NOT_FOUND)
        return selected

    def _read_direct_counters(self, query: pb.DirectCounterEntry, new: NewEntity) -> None:
        for table, entry in self._selected_direct(query.table_entry, "counter"):
            if table.has_counter:
                message = new().direct_counter_entry
                messages.encode_key(table, entry, message.table_entry)
                messages.encode_counts((entry.packets, entry.bytes), message.data)

    def _read_direct_meters(self, query: pb.DirectMeterEntry, new: NewEntity) -> None:
        for table, entry in self._selected_direct(query.table_entry, "meter"):
            if table.has_meter:
                message = new().direct_meter_entry
                messages.encode_key(table, entry, message.table_entry)
                messages.encode_rates(entry.meter, message.config)

    def _modify_counter(self, message: pb.CounterEntry) -> None:
        array = by_id(self.schema.counters, message.counter_id, "counter")
        self.pipeline.set_counter(array.name, _index(message), messages.decode_counts(message.data))

    def _modify_meter(self, message: pb.MeterEntry) -> None:
        array = by_id(self.schema.meters, message.meter_id, "meter")
        rates = messages.decode_rates(message, "config")
        self.pipeline.set_meter(array.name, _index(message), rates)

    def _read_counters(self, query: pb.CounterEntry, new: NewEntity) -> None:
        for number, array in by_id_or_all(
            self.schema.counters, query.counter_id, "counter"
        ).items():
            cells = self.pipeline.counter(array.name)
            for index in _indices(array, query):
                message = new().counter_entry
                message.counter_id, message.index.index = number, index
                messages.encode_counts(cells.get(index, (0, 0)), message.data)

    def _read_meters(self, query: pb.MeterEntry, new: NewEntity) -> None:
        for number, array in by_id_or_all(self.schema.meters, query.meter_id, "meter").items():
            cells = self.pipeline.meter(array.name)
            for index in _indices(array, query):
                message = new().meter_entry
                message.meter_id, message.index.index = number, index
                messages.encode_rates(cells.get(index), message.config)

    def _write_replication(self, operation: int, message: pb.PacketReplicationEngineEntry) -> None:
        kind, number = identity = _replication_identity(message)
        if number == 0:
            raise EntryError(f"0 is not a valid {_REPLICATION_IDS[kind]}")
        if operation == INSERT and identity in self._replication:
            raise EntryError(f"{kind} {number} exists already", Refusal.ALREADY_EXISTS)
        if operation != INSERT and identity not in self._replication:
            raise EntryError(f"there is no {kind} {number}", Refusal.NOT_FOUND)
        entry = getattr(message, kind)
        wanted = [] if operation == DELETE else entry.replicas
        replicas = [(replica.egress_port, replica.instance) for replica in wanted]
        if len(set(replicas)) != len(replicas):
            raise EntryError(f"{kind} {number} lists a replica twice")
        if kind == "multicast_group_entry":
            self.pipeline.set_multicast_group(number, replicas)
        elif entry.class_of_service or entry.packet_length_bytes:
            raise _unimplemented("a clone session's class of service or packet length")
        else:
            self.pipeline.set_clone_session(number, replicas)
        if operation == DELETE:
            del self._replication[identity]
        else:
            self._replication[identity] = message

    def _read_replication(self, query: pb.PacketReplicationEngineEntry, new: NewEntity) -> None:
        kind, number = _replication_identity(query)
        if number and (kind, number) not in self._replication:
            raise EntryError(f"there is no {kind} {number}", Refusal.NOT_FOUND)
        for (its_kind, its_number), entry in self._replication.items():
            if its_kind == kind and number in (0, its_number):
                new().packet_replication_engine_entry.CopyFrom(entry)


def _kind(entity: pb.Entity) -> str:
    kind: str | None = entity.WhichOneof("entity")
    if kind is None:
        raise EntryError("the entity is empty")
    return kind


def _replication_identity(message: pb.PacketReplicationEngineEntry) -> tuple[str, int]:
    kind = message.WhichOneof("type")
    if kind is None:
        raise EntryError("give a multicast group or a clone session")
    return kind, getattr(getattr(message, kind), _REPLICATION_IDS[kind])


def _note_key(table: TableInfo, match: Match, priority: int) -> object:
    return table.id, frozenset(match.items()), priority


def _index(message: Any) -> int | None:
    return message.index.index if message.HasField("index") else None


def _indices(array: Array, query: Any) -> Iterable[int]:
    index = _index(query)
    if index is None:
        return range(array.size)
    check_index(array, index)
    return [index]


def _require(table: TableInfo, present: bool, resource: str) -> None:
    if not present:
        raise EntryError(f"{table.name} has no direct {resource}")


def _unimplemented(what: str) -> EntryError:
    return EntryError(f"the embedded switch does not support {what}", Refusal.UNIMPLEMENTED)

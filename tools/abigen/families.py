"""Describes the generic netlink families that have a specification in the kernel's source."""

import importlib
import re
from collections.abc import Iterator
from typing import Any

from .inputs import Inputs
from .model import Constant, Failure

Spec = dict[str, Any]

_INTEGERS = {f"{sign}{bits}" for sign in "us" for bits in (8, 16, 32, 64)}
_ADDRESSES = {
    "mac": "netlink_hardware_address",
    "ipv4": "netlink_any_address",
    "ipv6": "netlink_any_address",
    "ipv4-or-v6": "netlink_any_address",
}
# What the kernel does, where a specification says otherwise.
_CORRECTIONS: dict[str, Spec] = {
    "FOU_ATTR_LOCAL_V4": {"display-hint": "ipv4"},
    "FOU_ATTR_PEER_V4": {"display-hint": "ipv4"},
    "DEVLINK_ATTR_NETNS_ID": {"type": "s32"},
    "OVS_VPORT_ATTR_NETNSID": {"type": "s32"},
}
# Events that are numbered apart from the commands have this enumeration and these attributes.
_EVENTS, _EVENT_ATTRIBUTES = "event-type", "event-attr"
_BOUND = re.compile(r"_(MAX|CNT|COUNT|NUM|AFTER_LAST)$")


def describe(inputs: Inputs, database: dict[str, Constant]) -> list[str]:
    """Returns the lines of a description file, whose entry is the type `specified_body`."""
    try:
        yaml = importlib.import_module("yaml")
    except ImportError as error:
        raise Failure("the netlink specifications need PyYAML; install python3-yaml") from error
    lines, cases = [], []
    for path in sorted((inputs.source / "Documentation/netlink/specs").glob("*.yaml")):
        spec = yaml.safe_load(path.read_text())
        # nlctrl is described by hand, in strace's notation.
        if spec.get("protocol") == "netlink-raw" or spec["name"] == "nlctrl":
            continue
        family = _Family(spec, database)
        lines += ["", *family.lines()]
        cases.append(
            f'    "{family.kernel_name}": switch is_request {{'
            f" 0: later(families, {family.name}_reply, none),"
            f" _: later(families, {family.name}_request, none) }},"
        )
    entry = "type specified_body(name, is_request) = switch name {"
    return [entry, *cases, "    _: unspecified_body,", "}", *lines]


def _word(name: object) -> str:
    return re.sub(r"\W", "_", str(name)).lower()


def _set(kind: str, name: str, members: dict[int, str]) -> str:
    named = " ".join(f'named({value}, "{text}")' for value, text in sorted(members.items()))
    return f"{kind} {name} {{ {named} }}"


def _switch(on: str, cases: dict[int, str], default: str) -> str:
    values: dict[str, list[str]] = {}
    for value, shown in sorted(cases.items()):
        if shown != default:
            values.setdefault(shown, []).append(str(value))
    entries = "".join(f"{' '.join(keys)}: {shown}, " for shown, keys in values.items())
    return f"switch {on} {{ {entries}_: {default} }}" if values else default


def _numbered(items: list[Spec], first: int) -> Iterator[tuple[int, Spec]]:
    """Counts on from the last given value, as a C enum does."""
    for item in items:
        first = item.get("value", first)
        yield first, item
        first += 1


class _Family:
    """One specification. Its names are checked against the headers, where those have them."""

    def __init__(self, spec: Spec, database: dict[str, Constant]) -> None:
        self.spec, self.database = spec, database
        self.name = f"genl_{_word(spec['name'])}"
        self.kernel_name = spec["name"]
        self.definitions = {it["name"]: it for it in spec.get("definitions", [])}
        self.sets = {it["name"]: it for it in spec.get("attribute-sets", [])}
        self.items: dict[str, str] = {}
        self.open_sets: list[str] = []

    def lines(self) -> list[str]:
        """Returns the family's items."""
        for direction in ("request", "reply"):
            name = f"{self.name}_{direction}"
            commands, bodies = self._commands(direction)
            only = set(bodies.values())
            default = only.pop() if len(only) == 1 else "struct { attributes: nameless_attributes }"
            names = self._enum("enum", f"{name}_names", commands)
            rest = _switch("command", bodies, default)
            self.items[name] = f"type {name} = specified({names}, {rest})"
        if _EVENTS in self.definitions and _EVENT_ATTRIBUTES in self.sets:
            self._add_events()
        return list(self.items.values())

    def _add_events(self) -> None:
        """Unlike a reply, an event has neither a sequence number nor a port."""
        name = f"{self.name}_reply"
        reply = self.items.pop(name).partition(" = ")[2]
        names = self._constants(self.definitions[_EVENTS], "enum")
        body = f"struct {{ attributes: {self._attributes(_EVENT_ATTRIBUTES)} }}"
        cases = f"0: specified({names}, {body}), _: {reply}"
        self.items[name] = f"type {name} = switch peek(u64, -8) {{ {cases} }}"

    def _value_of(self, name: str) -> int | None:
        return self.database[name].values[0] if name in self.database else None

    def _enum(self, kind: str, name: str, members: dict[int, str]) -> str:
        """Adds a set, unless there is an equal one, and returns its name."""
        if not members:
            return "nameless_attribute"
        for known, text in self.items.items():
            if text == _set(kind, known, members):
                return known
        self.items[name] = _set(kind, name, members)
        return name

    def _operations(self, direction: str) -> Iterator[tuple[int, Spec]]:
        operations = self.spec["operations"]
        if operations.get("enum-model") != "directional":
            yield from _numbered(operations["list"], 1)
            return
        value = 1
        for operation in operations["list"]:
            modes = [operation[mode] or {} for mode in ("do", "dump") if mode in operation]
            if not modes:
                given = [operation] if direction == "reply" else []
            elif direction == "request":
                given = [mode.get("request") or {} for mode in modes]
            else:
                given = [mode["reply"] or {} for mode in modes if "reply" in mode]
            if given:
                explicit = [it["value"] for it in given if "value" in it]
                yield from ((each, operation) for each in explicit or [value])
                value = (explicit or [value])[0] + 1

    def _commands(self, direction: str) -> tuple[dict[int, str], dict[int, str]]:
        """Returns the commands' names, and what follows the header of each."""
        operations = self.spec["operations"]
        by_name = {operation["name"]: operation for operation in operations["list"]}
        prefix = _word(operations.get("name-prefix", f"{self.spec['name']}-cmd-")).upper()
        names, bodies = {}, {}
        for value, operation in self._operations(direction):
            name = prefix + _word(operation["name"]).upper()
            is_unified = operations.get("enum-model") != "directional"
            for spelled in (f"{name}_REPLY", name) if direction == "reply" else (name,):
                if self._value_of(spelled) == value:
                    names[value] = spelled
                    break
            else:
                if is_unified and name not in self.database and operation["name"] != "unspec":
                    names[value] = name
            model = by_name.get(operation.get("notify"), operation)
            if model.get("attribute-set") in self.sets:
                header = model.get("fixed-header", operations.get("fixed-header"))
                fixed = f"header: {self._struct(header)}, " if header else ""
                attributes = self._attributes(model["attribute-set"])
                bodies[value] = f"struct {{ {fixed}attributes: {attributes} }}"
        return self._header_commands(prefix, names) | names, bodies

    def _header_commands(self, prefix: str, known: dict[int, str]) -> dict[int, str]:
        """The commands that only the header has, unless each direction has its own numbers."""
        headers = {self.database[name].header for name in known.values() if name in self.database}
        found: dict[int, str] = {}
        for constant in self.database.values():
            value = constant.values[0]
            if constant.header in headers and constant.name.startswith(prefix):
                if constant.name.endswith("_GET_REPLY"):
                    return {}
                if value is not None and 0 <= value < 256 and not _BOUND.search(constant.name):
                    found.setdefault(value, constant.name)
        return found

    def _members(self, name: str) -> dict[int, Spec]:
        """A subset repeats some members of its whole, and may say more about them."""
        attribute_set = self.sets[name]
        if "subset-of" not in attribute_set:
            return dict(_numbered(attribute_set["attributes"], 1))
        own = {it["name"]: it for it in attribute_set["attributes"]}
        whole = self._members(attribute_set["subset-of"])
        return {value: it | own[it["name"]] for value, it in whole.items() if it["name"] in own}

    def _attribute_names(self, name: str) -> dict[int, str]:
        family = self.spec["name"]
        usual = f"{family}-a-" if name == family else f"{family}-a-{name}-"
        prefix = self.sets[name].get("name-prefix", usual)
        names = {}
        for value, member in self._members(name).items():
            spelled = _word(f"{member.get('name-prefix', prefix)}{member['name']}").upper()
            if self._value_of(spelled) in (value, None):
                names[value] = spelled
        return names

    def _attributes(self, name: str) -> str:
        item = f"{self.name}_{_word(name)}_attributes"
        if name in self.open_sets or name not in self.sets:
            return "netlink_bytes"
        if item not in self.items:
            whole = name
            while "subset-of" in self.sets[whole]:
                whole = self.sets[whole]["subset-of"]
            known = self._attribute_names(whole)
            self.open_sets.append(name)
            members = self._members(name).items()
            cases = {
                value: self._attribute(it | _CORRECTIONS.get(known[value], {}))
                for value, it in members
                if value in known
            }
            self.open_sets.pop()
            names = self._enum("enum", f"{self.name}_{_word(whole)}_names", known)
            content = _switch("kind", cases, "netlink_bytes")
            self.items[item] = f"type {item} = netlink_attributes({names}, {content})"
        return item

    def _attribute(self, member: Spec) -> str:
        kind = member["type"]
        if kind == "indexed-array":
            return f"netlink_list({self._attribute(member | {'type': member['sub-type']})})"
        if kind == "nest":
            return self._attributes(member.get("nested-attributes", ""))
        if kind == "string":
            return "netlink_text"
        if member.get("display-hint") in _ADDRESSES:
            return _ADDRESSES[member["display-hint"]]
        if kind in _INTEGERS:
            return f"netlink_exactly({self._integer(member)})"
        if kind == "uint" and "enum" in member:
            return f"netlink_any_width({self._integer(member | {'type': 'u64'})})"
        if kind in ("uint", "sint"):
            return "netlink_unsigned" if kind == "uint" else "netlink_signed"
        if kind == "bitfield32":
            as_bits = {"type": "u32", "enum-as-flags": True, "display-hint": "hex"}
            bits = self._integer(member | as_bits)
            return f"netlink_exactly(struct {{ value: {bits}, selector: {bits} }})"
        if kind == "binary" and "struct" in member:
            return f"netlink_exactly({self._struct(member['struct'])})"
        if kind == "binary" and member.get("sub-type") in _INTEGERS:
            return f"netlink_array({self._integer(member | {'type': member['sub-type']})})"
        return "netlink_bytes"

    def _integer(self, member: Spec) -> str:
        stored = str(member["type"]).replace("s", "i")
        if member.get("byte-order") == "big-endian" and stored[1:] != "8":
            stored = f"be{stored[1:]}"
        definition = self.definitions.get(member.get("enum"), {})
        if definition.get("entries"):
            is_flags = definition["type"] == "flags" or member.get("enum-as-flags", False)
            kind = "flags" if is_flags else "enum"
            return f"{kind}({self._constants(definition, kind)}, {stored})"
        return f"hex({stored})" if member.get("display-hint") == "hex" else stored

    def _constants(self, definition: Spec, kind: str) -> str:
        prefix = definition.get("name-prefix", f"{self.spec['name']}-{definition['name']}-")
        entries = [it if isinstance(it, dict) else {"name": it} for it in definition["entries"]]
        members = {}
        for value, entry in _numbered(entries, definition.get("value-start", 0)):
            name = _word(f"{prefix}{entry['name']}").upper()
            own = 1 << value if definition["type"] == "flags" else value
            if name not in self.database:
                name = self._header_name(entry["name"], own) or name
            if self._value_of(name) in (own, None) and (kind == "enum" or value < 64):
                members[1 << value if kind == "flags" else value] = name
        return self._enum(kind, f"{self.name}_{_word(definition['name'])}_{kind}", members)

    def _header_name(self, entry: object, value: int) -> str | None:
        """Finds an entry whose prefix the specification leaves out or misspells."""
        start, end = _word(self.spec["name"]).upper().split("_")[0], _word(entry).upper()
        found = [
            name
            for name, constant in self.database.items()
            if constant.values[0] == value and name.startswith(start) and name.endswith(end)
        ]
        return min(found, key=len) if found else None

    def _struct(self, name: str) -> str:
        fields = []
        for member in self.definitions[name]["members"]:
            if member["type"] in _INTEGERS:
                shown = self._integer(member)
            elif "struct" in member:
                shown = self._struct(member["struct"])
            elif member["type"] == "pad":
                shown = f"raw({member['len']}) hidden"
            elif member.get("display-hint") == "mac":
                shown = f"via(hardware_address, raw({member['len']}))"
            else:
                shown = f"binary({member['len']})"
            fields.append(f"{_word(member['name'])}: {shown}")
        return f"struct packed {{ {', '.join(fields)} }}"

"""The ingress and egress controls as C functions, with a label for each table and condition."""

from mrclab.softswitch.compiler import arithmetic
from mrclab.softswitch.compiler.document import Json, named, word_count
from mrclab.softswitch.compiler.expressions import Expressions
from mrclab.softswitch.compiler.model import Model, Search, Table
from mrclab.softswitch.compiler.primitives import meter_colour
from mrclab.softswitch.errors import unsupported

Jumps = dict[str | None, str]
"""The C that goes on to each table or condition. None is the control's end."""


class Controls:
    def __init__(self, document: Json, expressions: Expressions, model: Model) -> None:
        self._expressions = expressions
        self._model = model
        self._tables = {table.name: table for table in model.table_list}
        self._meters = {meter["name"]: meter for meter in document.get("meter_arrays", [])}

    def function(self, name: str, source: Json) -> list[str]:
        if source.get("action_calls"):
            raise unsupported("action_calls in a pipeline")
        tables = [self._tables[table["name"]] for table in source["tables"]]
        conditions = source["conditionals"]
        jumps: Jumps = {None: "return;"}
        jumps |= {table.name: f"goto t{table.index};" for table in tables}
        jumps |= {condition["name"]: f"goto c{at};" for at, condition in enumerate(conditions)}

        lines = [line for table in tables for line in self._entry_matcher(table)]
        lines += [f"static void {name}(struct packet *p) {{", _jump(jumps, source["init_table"])]
        for table in tables:
            apply = self._call if table.is_action_call else self._apply
            lines += [f"t{table.index}: {{ SPEND_STEP(p);", *apply(table, jumps), "}"]
        for at, condition in enumerate(conditions):
            test = self._expressions.test(condition["expression"])
            yes, no = _jump(jumps, condition["true_next"]), _jump(jumps, condition["false_next"])
            lines.append(f"c{at}: SPEND_STEP(p); if ({test}) {yes} else {no}")
        return [*lines, "}"]

    def _call(self, table: Table, jumps: Jumps) -> list[str]:
        """A table that only runs its constant default action needs no lookup."""
        default = table.source["default_entry"]
        action = named(self._model.actions, default["action_id"], "action")
        data = [f"  u64 data[{action.words + 1}];"]
        for param, text in zip(action.params, default["action_data"], strict=True):
            value = self._expressions.value({"type": "hexstr", "value": text})
            data.append(self._expressions.to_words(f"data + {param.word}", param.width, value))
        return [
            " ".join(data),
            f"  const int hit = 0; action{action.index}(p, data);",
            f"  {_next_node(table, action.name, jumps)}",
        ]

    def _apply(self, table: Table, jumps: Jumps) -> list[str]:
        expressions = self._expressions
        lines = [f"  u64 key[{table.key_words + 1}];"]
        for key in table.keys:
            bits = expressions.bits(key.field)
            value = arithmetic.modular("&", bits, arithmetic.constant(key.mask))
            lines.append(f"  {expressions.to_words(f'key + {key.word}', key.width, value)}")
        search = {
            Search.EXACT: f"find_exact(table, key, {table.key_words})",
            Search.LONGEST_PREFIX: f"find_longest_prefix(table, key, {table.key_words})",
            Search.PRIORITY: f"find_by_priority(table, key, matches{table.index})",
        }[table.search]
        lines += [
            f"  struct table *table = &p->state->tables[{table.index}];",
            f"  struct entry *hit = {search};",
            f"  const u64 *call = finish_lookup(p->state, {table.index}, key, hit, p->length);",
        ]
        if table.source.get("direct_meters"):
            meter = named(self._meters, table.source["direct_meters"], "meter")
            target = expressions.layout.field(meter["result_target"])
            colour = meter_colour("&hit->meter", meter)
            lines.append(f"  if (hit) {{ {expressions.write(target, colour)} }}")
        lines.append("  switch (call[0]) {")
        for action in table.actions.by_full_name.values():
            run = f"action{action.index}(p, call + 1);"
            lines.append(f"  case {action.index}: {run} {_next_node(table, action.name, jumps)}")
        return [*lines, "  default: return;", "  }"]

    def _entry_matcher(self, table: Table) -> list[str]:
        """For a table that is searched entry by entry, a C function that tests one."""
        if table.search is not Search.PRIORITY:
            return []
        tests = " && ".join(
            f"within(key, entry, {table.key_words}, {key.word}, {word_count(key.width)})"
            for key in table.keys
        )
        signature = f"static int matches{table.index}(const u64 *key, const struct entry *entry)"
        return [f"{signature} {{ return {tests}; }}"]


def _jump(jumps: Jumps, node: Json) -> str:
    return named(jumps, node, "table or condition")


def _next_node(table: Table, action: str, jumps: Jumps) -> str:
    following, otherwise = table.source["next_tables"], table.source.get("base_default_next")
    if "__HIT__" in following or "__MISS__" in following:
        hit, miss = (_jump(jumps, following.get(way, otherwise)) for way in ("__HIT__", "__MISS__"))
        return f"if (p->exited) return; if (hit) {hit} else {miss}"
    return f"if (p->exited) return; {_jump(jumps, following.get(action, otherwise))}"

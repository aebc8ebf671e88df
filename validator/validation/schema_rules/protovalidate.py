"""Enforces protovalidate's annotations with the protovalidate package.

The package has no way to be told the time, and no limit on its work. So the rules that read `now`, and those with a
loop in a loop, are taken out of the schema that it gets. They run on our own interpreter, as inline rules.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from validator.contract.schema_rules import RuleKind, SchemaRule
from validator.contract.schemas import ProtobufSchema
from validator.formats.protobuf.descriptors import pool_of
from validator.formats.protobuf.encoding import encode
from validator.formats.protobuf.nodes import Field, Message
from validator.validation.cel.cost import loop_depth
from validator.validation.cel.parser import parse
from validator.validation.cel.syntax import CompileError, Literal, Variable, walk
from validator.validation.cel.values import ErrorValue
from validator.validation.schema_rules.options import Options
from validator.validation.schema_rules.programs import compile_problem, evaluation_error
from validator.verdict import Code, Violation, pointer, pointer_steps

FIELD, MESSAGE, ONEOF = "buf.validate.field", "buf.validate.message", "buf.validate.oneof"
# Reports on changes call an annotation by this name.
NAME = "protovalidate"
_PREDEFINED = "buf.validate.predefined"
_IGNORE_IF_ZERO, IGNORE_ALWAYS = 1, 3
# The package builds every violation before it returns one, so a larger message is checked only up to its first.
_MAX_BYTES_FOR_ALL = 64 * 1024
# Early versions of protovalidate had these, to switch rules off. The package would run those rules all the same.
_WITHDRAWN = re.compile(r"\b(skipped|ignore_empty|disabled): true|\bignore: IGNORE_(IF_DEFAULT_VALUE|DEFAULT)\b")
_FAILED_RULE = re.compile(r"error evaluating (.+?): ", re.DOTALL)


class Annotations:
    """The protovalidate annotations of one message, and of all that it can hold."""

    def __init__(self, schema: ProtobufSchema, options: Options, root: Message, encrypted: Sequence[Field]) -> None:
        self._options, self._root = options, root
        self._encrypted = {field.full_name for field in encrypted}
        self._encrypted_names = {field.name for field in encrypted}
        # These hold rules by the full name of their message or field. The second is for its items or map values.
        self.rules: dict[str, list[SchemaRule]] = {}
        self.item_rules: dict[str, list[SchemaRule]] = {}
        # Nothing in the first fields is checked, and the second must be set.
        self.ignored: set[str] = set()
        self.required: set[str] = set()
        self.unenforced: list[str] = []
        # Why none of the annotations can be enforced, if that is so.
        self.problem: str | None = None
        # For each custom rule's id: the message to show, and the texts that are known to hold no payload.
        self._custom: dict[str, tuple[str, set[object]]] = {}
        for message in root.reachable():
            self._read_message(message)
        self.are_enforced = bool(self.rules) and self._start()
        if schema.unread_options:
            self._add(root.name, SchemaRule(RuleKind.ANNOTATION, f"{NAME} options", " ".join(schema.unread_options)))

    def _add(self, full_name: str, *rules: SchemaRule) -> None:
        self.rules.setdefault(full_name, []).extend(rules)

    def _read_message(self, message: Message) -> None:
        in_groups: set[str] = set()
        if (stated := self._options.of(message.name, MESSAGE)) is not None:
            self._add(message.name, SchemaRule(RuleKind.ANNOTATION, f"{NAME} message", _text(stated)))
            in_groups = {name for group in getattr(stated, "oneof", ()) for name in group.fields}
            self._add(message.name, *self._take_custom(stated, message.name))
            self._options.replace(message.name, MESSAGE, stated)
        for oneof in dict.fromkeys(field.oneof for field in message.fields if field.oneof):
            if (stated := self._options.of(f"{message.name}.{oneof}", ONEOF)) is not None:
                members = ", ".join(field.name for field in message.fields if field.oneof == oneof)
                self._add(
                    message.name,
                    SchemaRule(RuleKind.ANNOTATION, f"{NAME} oneof {oneof}", f"{members}: {_text(stated)}"),
                )
        for field in message.fields:
            if (stated := self._options.of(field.full_name, FIELD)) is not None:
                if field.name in in_groups and not stated.HasField("ignore"):
                    # protovalidate implies this for the fields in a message's `oneof` rule.
                    stated.ignore = _IGNORE_IF_ZERO
                self._read_field(field, stated)
                self._options.replace(field.full_name, FIELD, stated)

    def _read_field(self, field: Field, stated: Any) -> None:
        name = field.full_name
        items = stated.map.values if stated.HasField("map") else stated.repeated.items
        predefined = [it for rules in (stated, items, stated.map.keys) for it in self._predefined(rules)]
        text = " ".join((_text(stated), *(_text(definition) for _, _, definition in predefined)))
        self._add(name, SchemaRule(RuleKind.ANNOTATION, NAME, text))
        if IGNORE_ALWAYS in (_ignore(stated), _ignore(items)):
            self.ignored.add(name)
        if stated.required:
            self.required.add(name)
        if name in self._encrypted:
            for held, _ in stated.ListFields():
                if held.name not in ("required", "ignore"):
                    stated.ClearField(held.name)
            return
        for rules, extension, definition in predefined:
            for rule in definition.cel:
                self._note_custom(rule.id, rule.message, rule.expression)
            if any(_reads_now(rule.expression) for rule in definition.cel):
                rules.ClearExtension(extension)
                self._cannot_run(extension.full_name, name, "a predefined rule cannot be given the record's timestamp")
        # A field that has presence is checked whenever it is set, even to zero.
        has_presence = field.label in ("optional", "required")
        self._add(name, *self._take(stated, name, may_skip_zero=not has_presence))
        if _ignore(stated) != IGNORE_ALWAYS:
            self.item_rules[name] = self._take(items, name, may_skip_zero=True)
            for rule in self._take_custom(stated.map.keys, name, only_clock=True):
                self._cannot_run(rule.name, name, "a rule on a map's keys cannot be given the record's timestamp")

    def _predefined(self, stated: Any) -> Iterator[tuple[Any, Any, Any]]:
        """Yields each predefined rule that is used: the rules that hold it, its extension and its definition."""
        if kind := stated.WhichOneof("type"):
            for held, _ in getattr(stated, kind).ListFields():
                if held.is_extension and (definition := self._options.of(held.full_name, _PREDEFINED)) is not None:
                    yield getattr(stated, kind), held, definition

    def _take(self, stated: Any, owner: str, *, may_skip_zero: bool) -> list[SchemaRule]:
        """Removes from a field's annotation the rules that our interpreter runs, and returns them."""
        taken = [*self._take_custom(stated, owner), *_take_clock_rules(stated)]
        skips_zero = may_skip_zero and _ignore(stated) == _IGNORE_IF_ZERO
        return [] if _ignore(stated) == IGNORE_ALWAYS else [replace(rule, skips_zero=skips_zero) for rule in taken]

    def _take_custom(self, stated: Any, owner: str, *, only_clock: bool = False) -> Iterator[SchemaRule]:
        # Early copies of validate.proto have no `cel_expression`.
        for entries in (stated.cel, getattr(stated, "cel_expression", [])):
            for entry in list(entries):
                name, doc, text = (
                    (entry, "", entry) if type(entry) is str else (entry.id, entry.message, entry.expression)
                )
                rule = SchemaRule(RuleKind.INLINE, name or "unnamed", text, doc)
                if _reads_now(text) or (not only_clock and self._needs_interpreter(rule)):
                    entries.remove(entry)
                    yield rule
                else:
                    self._note_custom(name, doc, text)

    def _needs_interpreter(self, rule: SchemaRule) -> bool:
        """Whether a rule may read an encrypted field, or needs the interpreter's limit on work and can run there."""
        if not self._encrypted_names.isdisjoint(re.findall(r"\w+", rule.expr)):
            return True
        return not compile_problem(rule) and loop_depth(parse(rule.expr)) > 1

    def _note_custom(self, rule_id: str, doc: str, text: str) -> None:
        message = " ".join((doc or f"expected {text}").split())
        first, literals = self._custom.setdefault(rule_id, (message, set()))
        literals |= {doc, *(node.value for node in _nodes(text) if isinstance(node, Literal))}
        if first != message:
            self._custom[rule_id] = "expected a value that passes the rule", literals

    def _cannot_run(self, rule: str, owner: str, reason: str) -> None:
        self.unenforced.append(f"rule '{rule}' of {owner} is not enforced: {reason}.")

    def _start(self) -> bool:
        """Has the package compile the annotations, and returns whether it could."""
        # The package is slow to import, and only a contract with annotations needs it.
        import protovalidate

        self._package, self._validator = protovalidate, protovalidate.Validator()
        pool = pool_of(self._options.files)
        self._class = GetMessageClass(pool.FindMessageTypeByName(self._root.name))
        problems = [
            f"'{found[0]}' is from an early version of protovalidate"
            for rules in self.rules.values()
            for rule in rules
            if rule.kind is RuleKind.ANNOTATION and (found := _WITHDRAWN.search(rule.expr))
        ]
        for message in self._root.reachable():
            try:
                self._validator.collect_violations(GetMessageClass(pool.FindMessageTypeByName(message.name))())
            except protovalidate.CompilationError as error:
                problems.append(" ".join(str(error).split()))
            except protovalidate.EvaluationError:
                continue
        if problems:
            self.problem = problems[0]
            self.unenforced = [f"no protovalidate annotation is enforced: {self.problem}."]
            for rules in self.rules.values():
                rules[:] = [replace(it, kind=RuleKind.NOT_RUN) for it in rules if it.kind is RuleKind.ANNOTATION]
            self.item_rules = {}
        return not problems

    def violations(self, event: Any, withheld: Set[str], wire: bytes | None) -> list[Violation]:
        """Returns the violations that the package finds. `wire` is the event's bytes, if the caller has them."""
        if wire is None:
            wire = encode(
                self._root, {name: it for name, it in event.items() if name not in withheld} if withheld else event
            )
        try:
            message = self._class.FromString(wire)
            fail_fast = len(wire) > _MAX_BYTES_FOR_ALL and not withheld
            found = [
                self._violation(it.proto) for it in self._validator.collect_violations(message, fail_fast=fail_fast)
            ]
        except (self._package.EvaluationError, DecodeError) as error:
            # The package's own text may quote the payload.
            failed = _FAILED_RULE.match(str(error))
            rule = failed[1] if failed and failed[1] in self._custom else None
            code, reason = evaluation_error(ErrorValue("protovalidate could not apply it to the event"))
            found = [Violation(code, "", reason, rule=rule)]
        return [it for it in found if not self._reads_any(it, withheld)] if withheld else found

    def _reads_any(self, violation: Violation, fields: Set[str]) -> bool:
        """Whether a violation may be due to one of the message's fields. A rule on the whole message would name it."""
        steps = pointer_steps(violation.path)
        if steps and steps[0] in self._root.by_name:
            return steps[0] in fields
        texts = [it.expr for it in self.rules.get(self._root.name, ())]
        return any(not fields.isdisjoint(re.findall(r"\w+", text)) for text in texts)

    def _violation(self, found: Any) -> Violation:
        steps: list[str | int] = []
        for element in found.field.elements if found.field else ():
            steps.append(element.field_name)
            if element.subscript is not None:
                key = element.subscript.value
                steps.append(str(key).lower() if type(key) is bool else key)
        message = found.message
        # Text that a custom rule has built may hold values from the payload, so only its own literals are shown.
        if (custom := self._custom.get(found.rule_id)) and message not in custom[1]:
            message = custom[0]
        message = f"the key: {message}" if found.for_key else message
        return Violation(Code.RULE, pointer(steps), message, rule=found.rule_id or "unnamed")


def _take_clock_rules(stated: Any) -> Iterator[SchemaRule]:
    """Removes the standard rules on `now`, and yields each as CEL."""
    if not stated.HasField("timestamp"):
        return
    rules = stated.timestamp
    within = f"duration('{rules.within.ToJsonString()}')"
    for name, is_set, text, doc in (
        ("lt_now", rules.lt_now, "this <= now", "must be less than now"),
        ("gt_now", rules.gt_now, "this >= now", "must be greater than now"),
        (
            "within",
            rules.HasField("within"),
            f"now - this <= {within} && this - now <= {within}",
            f"must be within {rules.within.ToJsonString()} of now",
        ),
    ):
        if is_set:
            rules.ClearField(name)
            yield SchemaRule(RuleKind.INLINE, f"timestamp.{name}", text, doc)


def _ignore(stated: Any) -> int:
    return getattr(stated, "ignore", 0)


def _text(stated: Any) -> str:
    return text_format.MessageToString(stated, as_one_line=True)


def _nodes(text: str) -> list[object]:
    try:
        return list(walk(parse(text)))
    except CompileError:
        return []


def _reads_now(text: str) -> bool:
    if nodes := _nodes(text):
        return Variable("now") in nodes
    # Our parser does not know all of protovalidate's syntax.
    return re.search(r"(?<![\w.])now\b", re.sub(r"""'[^']*'|"[^"]*\"""", "", text)) is not None

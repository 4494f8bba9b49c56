"""The items of `traffic`, `timeline` and `checks`, in which one key says what kind each is."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ValidationError, WithJsonSchema
from pydantic_core import PydanticKnownError, core_schema

from mrclab.common.document import adapter, as_plain
from mrclab.common.errors import suggest
from mrclab.common.fields import Invalid, Name, one_of

T = TypeVar("T")


def _split_names(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


TEXT_OR_LIST = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})
Names = Annotated[tuple[Name, ...], BeforeValidator(_split_names), TEXT_OR_LIST]


class Kinds:
    """A registry of dataclasses, which annotates a field as their discriminated union.

    The key `tag` names an item's kind, and the fields of that kind's class are the keys it takes.

    The `settings` in results give every item all of `stored_keys`, whatever its kind. They are a
    drill file too, and a sweep's fingerprint hashes them. So a key that a kind does not take is
    still written, and accepted, with the value that `unset` gives it.
    """

    def __init__(self, tag: str, stored_keys: Sequence[str], unset: type) -> None:
        self.classes: dict[str, type[Any]] = {}
        self._keys: dict[str, None] = {}
        """Of all kinds, in order."""
        self._tag = tag
        self._stored_keys = stored_keys
        self._unset = unset

    def register(self, *names: str) -> Callable[[type[T]], type[T]]:
        """Decorates the class of these kinds, and makes it a frozen dataclass."""

        def add(cls: type[T]) -> type[T]:
            assert self.classes.keys().isdisjoint(names), f"{names} is registered twice"
            dataclass(frozen=True, kw_only=True)(cls)
            self.classes |= dict.fromkeys(names, cls)
            self._keys |= dict.fromkeys(field.name for field in fields(self.classes[names[0]]))
            return cls

        return add

    def _is_unset(self, key: str, value: object) -> bool:
        """In any spelling, such as `no` for false."""
        if key not in self._unset.__annotations__:
            return False
        try:
            parsed = adapter(self._unset.__annotations__[key]).validate_python(value)
        except ValidationError:
            return False
        return bool(parsed == getattr(self._unset, key))

    def _read(self, item: object, validate: Callable[[object], object]) -> object:
        """Refuse a wrong kind or key in a user's words, and let the union read the values."""
        if not isinstance(item, dict):
            raise PydanticKnownError("dict_type")
        if self._tag not in item:
            if misspelt := [key for key in item if key not in self._keys]:
                raise Invalid((misspelt[0],), "unknown key", suggest(misspelt[0], self._keys))
            raise Invalid((self._tag,), "is needed", "add it")
        kind = one_of(*self.classes).read(item[self._tag], self._tag)
        own = {field.name: field for field in fields(self.classes[kind])}
        for key, value in item.items():
            if key not in self._keys:
                raise Invalid((key,), "unknown key", suggest(key, own))
            if key not in own and not self._is_unset(key, value):
                raise Invalid((key,), f"means nothing for {kind}", "remove it")
        for key, field in own.items():
            is_needed = field.default is MISSING and field.default_factory is MISSING
            if is_needed and (key not in item or self._is_unset(key, item[key])):
                raise Invalid((key,), f"is needed for this {kind}", "add it")
        try:
            return validate({key: item[key] for key in item if key in own} | {self._tag: kind})
        except ValidationError as errors:
            # The union puts the kind in front of the key, where the file has no such level.
            details: list[Any] = [each | {"loc": each["loc"][1:]} for each in errors.errors()]
            raise ValidationError.from_exception_data(errors.title, details) from None

    def _write(self, item: object) -> dict[str, Any]:
        return {key: getattr(item, key) for key in self._stored_keys} | as_plain(item)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        choices = {kind: handler.generate_schema(cls) for kind, cls in self.classes.items()}
        union = core_schema.tagged_union_schema(choices, self._tag)
        written = core_schema.plain_serializer_function_ser_schema(self._write)
        return core_schema.no_info_wrap_validator_function(self._read, union, serialization=written)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        union = handler(schema)
        for kind, reference in union["discriminator"]["mapping"].items():
            own = handler.resolve_ref_schema({"$ref": reference})
            own["properties"][self._tag].setdefault("enum", []).append(kind)
            # As patterns, which an editor accepts but does not offer.
            unset = [key for key in self._stored_keys if key not in own["properties"]]
            own["patternProperties"] = {f"^{k}$": {"const": getattr(self._unset, k)} for k in unset}
        return union

"""Makes tools of functions, with schemas from their type hints."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Annotated, Any, Generic, Literal, ParamSpec, TypeVar, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from runmesh import schema
from runmesh._threads import in_new_thread
from runmesh._tool_call import AsyncToolCall, ToolCall

P = ParamSpec("P")
R = TypeVar("R")


class ArgumentError(Exception):
    """A call's arguments do not fit the function."""


class _Untitled(GenerateJsonSchema):
    """Leaves out the titles that only repeat a name, since a model reads the schema in every turn."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Tool(Generic[P, R]):
    """A function that workers serve and workflows name. It can still be called as it was."""

    def __init__(self, function: Callable[P, R], name: str, settings: schema.Tool) -> None:
        update_wrapper(self, function, updated=())
        self._function = function
        self._is_async = inspect.iscoroutinefunction(function)
        self._call_parameters: list[str] = []
        self.name = name
        self.queue = settings["worker"]
        self.definition: schema.Tool = settings
        """The tool's entry in a workflow's `tools`."""
        try:
            hints = get_type_hints(function, include_extras=True)
            self._arguments = self._model(hints)
            settings["input_schema"] = self._arguments.model_json_schema(schema_generator=_Untitled)
            if hints.get("return", Any) is not Any:
                result = TypeAdapter(hints["return"])
                settings["output_schema"] = result.json_schema(mode="serialization", schema_generator=_Untitled)
        except (NameError, PydanticUserError) as error:
            raise TypeError(f"the type hints of the tool {name} give no JSON Schema: {error}") from error

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def _model(self, hints: dict[str, Any]) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        config = ConfigDict(extra="forbid")
        for name, parameter in inspect.signature(self._function).parameters.items():
            hint = hints.get(name, Any)
            if parameter.kind is parameter.VAR_KEYWORD:
                config["extra"] = "allow"
                fields["__pydantic_extra__"] = (dict[str, hint], Field(init=False))  # type: ignore[valid-type]
            elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"the tool {self.name} takes {name} by position, but a call's arguments have names")
            elif ToolCall in (hint, get_origin(hint)):
                if (hint == AsyncToolCall) != self._is_async:
                    wanted = "AsyncToolCall, as it is async" if self._is_async else "ToolCall, as it is not async"
                    raise TypeError(f"the tool {self.name} must give {name} the type {wanted}")
                self._call_parameters.append(name)
            else:
                # Under its own name, a parameter such as `json` or `schema` would clash with the model's methods.
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[f"argument_{name}"] = (Annotated[hint, Field(alias=name)], default)
        return create_model(self.name, __config__=config, **fields)

    async def _invoke(self, text: str, call: ToolCall[Any]) -> object:
        try:
            checked = self._arguments.model_validate_json(text or "{}")
        except ValidationError as error:
            mistakes = (f"{'.'.join(map(str, one['loc'])) or 'all'}: {one['msg']}" for one in error.errors())
            raise ArgumentError(f"the arguments do not fit the tool {self.name}: {'; '.join(mistakes)}") from None
        arguments = dict(checked.model_extra or {})
        arguments |= {name.removeprefix("argument_"): value for name, value in vars(checked).items()}
        arguments |= dict.fromkeys(self._call_parameters, call)
        function: Callable[..., Any] = self._function
        try:
            result = function(**arguments) if self._is_async else await in_new_thread(partial(function, **arguments))
            return await result if inspect.isawaitable(result) else result
        except SystemExit as error:
            raise RuntimeError(f"the function raised {error!r}") from error


def tool(
    *,
    queue: str,
    name: str | None = None,
    description: str | None = None,
    on_interrupt: Literal["retry", "fail", "ask"] | None = None,
    sandbox: bool = False,
    identity: bool = False,
) -> Callable[[Callable[P, R]], Tool[P, R]]:
    """Marks a plain or async function as a tool of a queue.

    Its name and docstring are the defaults of `name` and `description`. Its parameters are the
    arguments, apart from one of the type `ToolCall`. The other settings are those of a workflow's tool.
    """

    def mark(function: Callable[P, R]) -> Tool[P, R]:
        settings: schema.Tool = {"worker": queue}
        if text := description or inspect.getdoc(function):
            settings["description"] = text
        if on_interrupt:
            settings["on_interrupt"] = on_interrupt
        if sandbox:
            settings["sandbox"] = True
        if identity:
            settings["identity"] = True
        return Tool(function, name or function.__name__, settings)

    return mark

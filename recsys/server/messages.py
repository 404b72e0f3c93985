"""The shapes and limits of requests and answers. The OpenAPI description is made from them."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictFloat,
    StrictStr,
    ValidationError,
    create_model,
)
from pydantic_core import PydanticCustomError

from recsys import RecsysError, options
from recsys.options import lists

MOST_BYTES = 2**20
MOST_ADDRESS = 2**14
MOST_N = 1000
MOST_USERS = 20
MOST_HISTORY = 1000
"""Items in a basket, and ratings in a query."""
MOST_ROWS = 10_000
"""Events or pairs in a request."""
MOST_OFFSET = 10_000
_REPEATED = {"user", "item", "basket"}
_REPEATED |= {name for name, each in options.declared(lists.ListOptions).items() if each.most}


def _as_text(value: object) -> object:
    whole = type(value) is int or (type(value) is float and value.is_integer())
    return str(int(value)) if whole else value  # type: ignore[call-overload]


Id = Annotated[
    StrictStr,
    Field(min_length=1, max_length=500),
    BeforeValidator(_as_text, json_schema_input_type=str | int),
]


def _up_to(most: int, description: str, least: int = 0) -> Any:
    return Field(min_length=least, max_length=most, description=description)


def _as_list(value: object) -> list:
    return value if isinstance(value, list) else [] if value is None else [value]


def _cell(value: object) -> object:
    for one in _as_list(value):
        if isinstance(one, str):
            sound = one.encode(errors="ignore").decode() == one  # JSON can spell half a character
        else:
            sound = one is None or (isinstance(one, int | float) and abs(one) < 2**63)
        if not sound:
            raise PydanticCustomError(
                "cell", "A value is text, a finite number, true, false, null or a list of those"
            )
    return value


ItemRow = Annotated[dict[Id, Annotated[Any, AfterValidator(_cell)]], Field(min_length=1)]


def _one_or_many(one: Any, spelt: Any, most: int, description: str) -> Any:
    """A list, for which a body may also give one value. `spelt` is how JSON may write a value."""
    either = spelt | Annotated[list[spelt], Field(max_length=most)]
    listed = BeforeValidator(_as_list, either)
    return Annotated[list[one], _up_to(most, description), listed]


def _field(declared: options.Option) -> tuple[Any, Any]:
    """The annotation and the default of a field, from the API's declaration of that option."""
    kind = Literal[declared.choices] if declared.choices else declared.kind
    if declared.most:
        one, spelt = (Id, str | int) if kind is options.Id else (kind, kind)
        return _one_or_many(one, spelt, declared.most, declared.help) | None, None
    low, high = declared.limits or (None, None)
    limits = Field(ge=low, le=high, max_length=declared.longest, description=declared.help)
    return Annotated[kind | None, limits], declared.default


def _derived(group: type[options.Options]) -> Any:
    fields: Any = {name: _field(each) for name, each in options.declared(group).items()}
    return create_model(group.__name__, __base__=_Sized, **fields)


if TYPE_CHECKING:
    Ids = list[str]
else:
    Ids = _one_or_many(Id, str | int, MOST_USERS, "One id, or several together.")


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter must not pass for none


class _Parameters(_Request):
    """Fields that are read from the address, as FastAPI's own reader is slow at that."""

    @classmethod
    def described(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        required = schema.get("required", ())
        return {
            "parameters": [
                {"name": name, "in": "query", "required": name in required, "schema": field}
                for name, field in schema["properties"].items()
            ]
        }

    @classmethod
    def of(cls, request: Request) -> Self:
        given = request.query_params
        if twice := [k for k in given if k not in _REPEATED and len({*given.getlist(k)}) > 1]:
            raise RecsysError(f"`{twice[0][:60]}` takes one value. Give it once.")
        try:
            return cls.model_validate(
                {k: given.getlist(k) if k in _REPEATED else given[k] for k in given}
            )
        except ValidationError as error:
            problems = [e | {"loc": ("query", *e["loc"])} for e in error.errors()]
            raise RequestValidationError(problems) from None


class _Sized(_Request):
    n: Annotated[int, Field(ge=1, le=MOST_N, description="The length of the list.")] = 10


if TYPE_CHECKING:

    class Filtered(_Sized):
        def __getattr__(self, option: str) -> Any: ...

    _Shaped = Filtered
else:
    Filtered, _Shaped = _derived(lists.Filters), _derived(lists.ListOptions)


class ListFields(_Shaped):
    basket: Annotated[list[Id], _up_to(MOST_HISTORY, "The items in the cart.")] = []
    offset: Annotated[int, Field(ge=0, le=MOST_OFFSET, description="Picks to pass over.")] = 0


class ListParameters(ListFields, _Parameters):
    user: Annotated[list[Id], _up_to(MOST_USERS, "Several get one list together.")] = []


class ListQuery(ListFields):
    user: Ids = []
    ratings: Annotated[dict[Id, StrictFloat], _up_to(MOST_HISTORY, "By item id.")] = {}


class SimilarParameters(Filtered, _Parameters):
    item: Annotated[list[Id], _up_to(MOST_USERS, "One item, or several together.", 1)]
    user: Annotated[list[Id], _up_to(1, "Who sees the list. It is only for measuring.")] = []


class SimilarQuery(Filtered):
    item: Ids = []
    user: Ids = []


class Pair(_Request):
    user: Id
    item: Id


class Event(_Request):
    user: Annotated[Id | None, Field(description="A guest needs a `basket` instead.")] = None
    item: Id
    rating: Annotated[StrictFloat | None, Field(description="On the model's scale.")] = None
    time: Annotated[
        Any,
        Field(
            description="A number as in files, or ISO 8601. Left out, it is now.",
            json_schema_extra={"type": ["number", "string", "null"]},
        ),
    ] = None
    weight: Annotated[StrictFloat | None, Field(description="A quantity or duration.")] = None
    event: Annotated[Id | None, Field(description="A kind, such as view or purchase.")] = None
    id: Annotated[Id | None, Field(description="Makes it safe to send again.")] = None
    basket: Annotated[Id | None, Field(description="Its order or session.")] = None
    list_id: Annotated[Id | None, Field(description="The list that led to it.")] = None
    value: Annotated[StrictFloat | None, Field(description="The money that it brought in.")] = None


class People(_Request):
    users: Annotated[list[Id], _up_to(MOST_ROWS, "Whom to erase.", 1)]


class Item(BaseModel, extra="allow"):
    item: str
    title: str | None
    year: int | None
    genres: list[str]


class Pick(Item):
    rank: int
    score: float
    prediction: float | None
    low: float | None
    high: float | None
    loose: bool | None = Field(None, description="With `about`, whether it may not fit all of it.")
    reason: str | None = Field(None, description="With `explain`, a sentence for the user.")


class _List(BaseModel):
    list_id: str = Field(description="Send it with the events that this list leads to.")
    model: str = Field(description="It changes when the model does.")
    arm: str = Field(description="`model`, or in a test the name of the other arm.")


class Picks(_List):
    items: list[Pick]
    known_user: bool = Field(description="Whether users were named, and each has a history.")
    unknown_users: list[str]
    unknown_items: list[str] = Field(description="Of the basket, pins and ratings; passed over.")
    about: dict[str, Any] | None = Field(None, description="The words `used`, and the `unknown`.")


class RelatedItem(Item):
    similarity: float
    by_details: bool
    lift: float | None = Field(None, description="In `/goes-with`, how many times chance's share.")


class RelatedItems(_List):
    items: list[RelatedItem]
    unknown_items: list[str]


class Prediction(BaseModel):
    user: str
    item: str
    prediction: float
    low: float
    high: float
    known_user: bool
    known_item: bool


class Receipt(BaseModel):
    recorded: int
    repeated: int = Field(description="Those that had been sent before.")
    unknown_items: list[str] = Field(description="Their events count from the next update.")


class ItemsReceipt(BaseModel):
    added: int
    changed: int


class ErasureReceipt(BaseModel):
    erased: int
    unknown_users: list[str] = Field(description="They had no events, and are noted all the same.")


class Health(BaseModel):
    status: Literal["ok", "stale", "degraded", "failing"] = Field(
        description="Stale: the model's file is unusable. Degraded: events or measurements "
        "cannot be kept, or the disk is nearly full. Failing: no list can be made."
    )
    problem: str | None = None
    model: str | None = None
    events: int | None = None
    users: int | None = None
    items: int | None = None


class Refusal(BaseModel):
    detail: str

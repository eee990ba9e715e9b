"""The file in a multipart body."""

from io import BytesIO
from typing import Any

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from core.errors import InputError

MULTIPART = "multipart/form-data"


def only_file(body: bytes, content_type: str) -> tuple[bytes, str]:
    """The part named `file`, and its file's name. Any other part is refused, as an option sent
    there would go unheeded."""
    contents: list[tuple[bytes, str]] = []
    ended: list[bool] = []

    def refusal(fault: str) -> InputError:
        cure = "Send one part, named 'file', and any options in the query."
        return InputError("malformed_upload", f"The multipart body {fault}. {cure}")

    def take(part: Any) -> None:
        if part.field_name != b"file" or contents:
            raise refusal("has a part too many, or one of another name")
        file: BytesIO | None = getattr(part, "file_object", None)
        name = (getattr(part, "file_name", None) or b"").decode(errors="replace")
        contents.append((file.getvalue() if file else part.value or b"", name))

    try:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        parser = FormParser(
            MULTIPART,
            take,
            take,
            on_end=lambda: ended.append(True),
            boundary=boundary,
            config={"MAX_MEMORY_FILE_SIZE": len(body) + 1},
        )
        parser.write(body)
    except FormParserError:
        raise refusal("is malformed") from None
    if not (ended and contents):
        raise refusal("is empty or cut short")
    return contents[0]

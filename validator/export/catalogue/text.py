"""Escapes a contract's text for file names, anchors and Markdown. Jinja escapes HTML and SVG."""

import hashlib
import re
from urllib.parse import quote

from markupsafe import Markup

PAGE = re.compile(r"contracts/[a-z0-9][a-z0-9_.-]*")

# A name that works on every file system: lower case, and not one that Windows reserves for a device.
_PORTABLE = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z0-9]+([_.-][a-z0-9]+)*")
_LONGEST_NAME = 80
# Controls, changes of writing direction, and what UTF-8 or XML cannot hold.
_UNSEEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_ACTIVE = re.compile(
    r"""[\\`*\[\]<>&|~${}#@]
    | (?<![^\W_])_ | _(?![^\W_])    # inside a word it is only itself
    | :(?=[/a-z]) | (?<=www)\.      # bare links, and emoji
    | ^[-+=:!] | ^\d(?=\d*[.)](\ |$))  # what would start a list or a block""",
    re.IGNORECASE | re.VERBOSE,
)
_BREAKS_A_SPAN = re.compile(r"[`|\n\t]|\{[{%]|^ | $|^$")


def page_of(name: str) -> str:
    """Returns the path of a contract's page. It depends only on the name, so links keep working."""
    if len(name) <= _LONGEST_NAME and _PORTABLE.fullmatch(name):
        return f"contracts/{name}"
    readable = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40] or "contract"
    return f"contracts/{readable}--{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:12]}"


def anchor(name: str, kind: str) -> str:
    return f"{kind}-{quote(name, safe='', errors='surrogatepass')}"


def visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def markdown(text: str) -> Markup:
    """Escapes text on one line. It uses character references, since Markdown dialects differ on backslashes."""
    return Markup(_ACTIVE.sub(lambda found: f"&#{ord(found[0])};", " ".join(visible(text).split())))


def markdown_code(text: str) -> Markup:
    if _BREAKS_A_SPAN.search(text := visible(text)):
        return Markup(f"<code>{markdown(text)}</code>")
    return Markup(f"`{text}`")

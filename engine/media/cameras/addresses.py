"""An address that may hold a password: before its @, or anywhere in its path or query, as cameras have it."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote as escape
from urllib.parse import unquote

from ...protocol import InputError

# A password is often pasted with a /, @, ? or # in it, so it runs to the last @. "host:80/path" is no login, though.
ADDRESS = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+]*)://"
    r"(?:(?P<user>[^:/]*)(?::(?!\d+/)(?P<password>.*))?@)?"
    r"(?P<host>[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d{1,5}))?(?P<rest>[/?].*)?",
    re.IGNORECASE,
)
SECRET_PART = re.compile(r"(pass\w*|pwd|pw|token|key|auth\w*|secret)=[^&]*", re.IGNORECASE)
# Only a secret's own value. Some recorders join their parameters with _ or ;, as in password=1_channel=2.
SECRET_VALUE = re.compile(r"(?<![a-z])(pass[a-z]*|pwd|pw|token|key|auth[a-z]*|secret)=.*?(?=&|[_;/?][a-z]+=|$)", re.I)


@dataclass(frozen=True)
class Address:
    """Only `shown` may be printed."""

    scheme: str
    host: str
    port: int | None
    rest: str = field(repr=False)
    user: str = field(repr=False)
    password: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, what: str, schemes: tuple[str, ...]) -> "Address":
        found = ADDRESS.fullmatch(text.strip())
        if not found or found["scheme"].lower() not in schemes or int(found["port"] or 0) >= 2**16:
            raise InputError(
                "{what} is not an address such as {scheme}://user:password@192.168.1.20, and is not shown in case it "
                "holds a password. It may start with {schemes}.",
                what,
                schemes[0],
                ", ".join(f"{scheme}://" for scheme in schemes),
            )
        if re.search(r"@[\w.:-]+[/?]", found["password"] or "") or "@" in (found["rest"] or "").partition("?")[0]:
            raise InputError(
                "{what} could name two hosts. Apart from the @ before the host, write each @ as %40, "
                "and in a password write / as %2F.",
                what,
            )
        login = (unquote(found[part] or "") for part in ("user", "password"))
        port = int(found["port"]) if found["port"] else None
        return cls(found["scheme"].lower(), found["host"], port, found["rest"] or "", *login)

    @property
    def shown(self) -> str:
        return f"{self.scheme}://{self._place}"

    @property
    def without_login(self) -> str:
        return self.shown + self.rest

    @property
    def whole(self) -> str:
        login = f"{escape(self.user, '')}:{escape(self.password, '')}@" if self.user or self.password else ""
        return f"{self.scheme}://{login}{self._place}{self.rest}"

    @property
    def identity(self) -> str:
        """The same when a password changes. It is for hashing, and still not for showing."""
        return SECRET_PART.sub("", self.without_login)

    @property
    def channel(self) -> str:
        """Like `identity`, but it keeps every parameter that may tell two channels of one recorder apart."""
        return SECRET_VALUE.sub("", self.without_login)

    @property
    def _place(self) -> str:
        return self.host if self.port is None else f"{self.host}:{self.port}"

"""A target's URL and index name, and the client that they call for."""

import re
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from beam_markdown.errors import SettingsError, needs_extra
from beam_markdown.targets.target import Target

_AZURE_HOSTS = (".search.windows.net", ".search.azure.us", ".search.azure.cn")
_SECRET_PARAMETER = re.compile(r"(?i)[?&][^=&]*(?:password|secret|key|token|sig)[^=&]*=([^&]*)")
_FORMS = (
    "--target must be postgresql://HOST/DATABASE, opensearch+https://HOST:PORT (or +http), or "
    "https://SERVICE.search.windows.net. Percent-encode any @ / ? # [ ] in a password."
)


class Address(Struct, frozen=True):
    url: str
    index: str

    def __repr__(self) -> str:
        """With no credentials. It also names the target's cursor, so a new password keeps that."""
        scheme, _, rest = self.url.partition("://")
        rest = _SECRET_PARAMETER.sub("", rest).rpartition("@")[2]
        if "?" not in rest:
            rest = rest.replace("&", "?", 1)
        return f"{self.index} at {scheme}://{rest.rstrip('/')}"

    def scrub(self, message: object) -> str:
        """Clients quote their URLs in errors."""
        text = " ".join(str(message).split())
        secrets = [urlsplit(self.url).password, *_SECRET_PARAMETER.findall(self.url)]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
        return text[:500]

    def connect(self) -> Target:
        try:
            parts = urlsplit(self.url)
        except ValueError:
            raise SettingsError(_FORMS) from None
        # An unencoded password would spill into what is shown as the host or the path.
        if parts.fragment or "@" in parts.path or parts.netloc.count("@") > 1:
            raise SettingsError(_FORMS)
        if "@" in parts.query and not parts.path:
            raise SettingsError(_FORMS)
        kind, _, transport = parts.scheme.partition("+")
        if kind in ("postgresql", "postgres") and not transport:
            with needs_extra("postgres", "a PostgreSQL target"):
                from beam_markdown.targets.postgres import PostgresTarget
            return PostgresTarget(self.url, self.index)
        if kind == "https" and (parts.hostname or "").endswith(_AZURE_HOSTS):
            kind = "azure"
        if transport not in ("", "http", "https") or not parts.hostname or parts.query:
            raise SettingsError(_FORMS)
        url = parts._replace(scheme=transport or "https").geturl()
        if kind == "opensearch":
            with needs_extra("opensearch", "an OpenSearch target"):
                from beam_markdown.targets.opensearch import OpenSearchTarget
            return OpenSearchTarget(url, self.index)
        if kind == "azure":
            with needs_extra("azure", "an Azure AI Search target"):
                from beam_markdown.targets.azure_search import AzureSearchTarget
            return AzureSearchTarget(url, self.index)
        raise SettingsError(_FORMS)

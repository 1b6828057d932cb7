"""A target's URL and index name, and the client that they call for."""

from urllib.parse import urlsplit

from msgspec import Struct

from beam_markdown.errors import SettingsError, needs_extra
from beam_markdown.targets.target import Target
from beam_markdown.targets.urls import index_name, scrub

DEFAULT_INDEX = "sections"

_AZURE_HOSTS = (".search.windows.net", ".search.azure.us", ".search.azure.cn")
_FORMS = (
    "--target must be sqlite:///FILE, postgresql://HOST/DATABASE, opensearch+https://HOST:PORT "
    "(or +http), or https://SERVICE.search.windows.net. Percent-encode any @ / ? # [ ] in a "
    "password."
)


class Address(Struct, frozen=True):
    url: str
    index: str = DEFAULT_INDEX

    def __repr__(self) -> str:
        return index_name(self.url, self.index)

    def scrub(self, message: object) -> str:
        return scrub(message, self.url)

    def connect(self) -> Target:
        if self.url.startswith("sqlite:"):
            from beam_markdown.targets.sqlite import SqliteTarget

            return SqliteTarget(self.url, self.index)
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
            return OpenSearchTarget(url, self.index, repr(self))
        if kind == "azure":
            with needs_extra("azure", "an Azure AI Search target"):
                from beam_markdown.targets.azure_search import AzureSearchTarget
            return AzureSearchTarget(url, self.index, repr(self))
        raise SettingsError(_FORMS)

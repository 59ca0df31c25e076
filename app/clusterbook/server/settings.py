"""The server's settings, from CLUSTERBOOK_* variables."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from clusterbook.errors import ClusterbookError
from clusterbook.store.database import Database

_SHORTEST_TOKEN = 20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUSTERBOOK_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("clusterbook"))
    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    public_url: str | None = None  # The address that browsers use, with no slash at its end.

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, given: str | None) -> str | None:
        if given is None:
            return None
        refusal = ClusterbookError(
            "CLUSTERBOOK_PUBLIC_URL must be the address that browsers use, such as "
            "https://clusterbook.example or https://tools.example/clusterbook, with no user, query or #."
        )
        try:
            url = HttpUrl(given)
        except ValidationError:
            raise refusal from None
        if url.username or url.password or url.query is not None or url.fragment is not None:
            raise refusal
        return str(url).rstrip("/")

    def first_token(self) -> str | None:
        # HTTP drops the spaces around a header's value, and a secret read from a file ends in a newline.
        token = self.admin_token.get_secret_value().strip() if self.admin_token else None
        if token is not None and len(token) < _SHORTEST_TOKEN:
            raise ClusterbookError(
                f"CLUSTERBOOK_ADMIN_TOKEN needs {_SHORTEST_TOKEN} or more characters. "
                "Unset it to have one made."
            )
        return token

    def open_database(self, create: bool = True) -> Database:
        path = self.data_dir.expanduser() / "clusterbook.db"
        if not create and not self.database_url and not path.exists():
            raise ClusterbookError(
                f"There is no database at {path}. Set CLUSTERBOOK_DATA_DIR or CLUSTERBOOK_DATABASE_URL as "
                "for the server."
            )
        return Database(self.database_url.get_secret_value() if self.database_url else path)

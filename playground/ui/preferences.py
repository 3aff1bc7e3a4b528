"""What the app remembers between runs, apart from projects."""

from PySide6.QtCore import QSettings


class Preferences:
    """A store of strings under keys such as "window/layout".

    Without a `store` nothing outlives the object, so a window in a test or a script neither reads
    nor changes the user's settings.
    """

    def __init__(self, store: QSettings | None = None) -> None:
        self._store = store
        self._values: dict[str, str] = {}

    @classmethod
    def for_user(cls) -> "Preferences":
        format, scope = QSettings.Format.IniFormat, QSettings.Scope.UserScope
        return cls(QSettings(format, scope, "network-playground", "settings"))

    def get(self, key: str, default: str = "") -> str:
        value = self._store.value(key) if self._store else self._values.get(key)
        return value if isinstance(value, str) else default

    def values_in(self, group: str) -> list[str]:
        """The values of all the keys that begin with "group/"."""
        keys = self._store.allKeys() if self._store else self._values
        return [self.get(key) for key in sorted(keys) if key.startswith(f"{group}/")]

    def set(self, key: str, value: str) -> None:
        if self._store:
            self._store.setValue(key, value)
            self._store.sync()
        else:
            self._values[key] = value

    def remove(self, key: str) -> None:
        if self._store:
            self._store.remove(key)
            self._store.sync()
        else:
            self._values.pop(key, None)

from collections import OrderedDict
from collections.abc import Iterable


class LruCache[Key, Value]:
    """Holds at most `max_size` entries, and evicts the least recently used one."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._entries = OrderedDict[Key, Value]()

    def get(self, key: Key) -> Value | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: Key, value: Value) -> None:
        self._entries[key] = value
        self._entries.move_to_end(key)
        if len(self._entries) > self._max_size:
            self._entries.popitem(last=False)

    def delete(self, key: Key) -> None:
        self._entries.pop(key, None)

    def values(self) -> Iterable[Value]:
        return self._entries.values()

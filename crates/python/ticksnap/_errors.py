"""What ticksnap raises."""


class Error(Exception):
    """The base of all of ticksnap's exceptions."""

    def __init_subclass__(cls) -> None:
        cls.__module__ = "ticksnap"


class InvalidError(Error, ValueError):
    """An option, a name, a schema or a value cannot be used."""


class NotFoundError(Error, LookupError):
    """There is no such snapshot."""


class BusyError(Error, RuntimeError):
    """The snapshot or the series has another writer, or its name is taken."""


class StateError(Error, RuntimeError):
    """The writer or the handle can no longer be used, as after a fork or a reset."""


class OutrunError(Error, RuntimeError):
    """The writer was too fast for a read or a view."""


class StorageError(Error, OSError):
    """The file system failed, or is not one that can be used."""


class AccessError(StorageError, PermissionError):
    """This user may not read or write the snapshot."""


class DamagedError(StorageError):
    """A file is damaged, is not a snapshot, or is of a newer format."""
